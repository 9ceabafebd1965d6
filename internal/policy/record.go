package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// Record says what a run's record holds, besides the actions and decisions that it always does.
type Record struct {
	// Transcripts adds the standard streams, the exchanges with the model's host and the traffic through shared ports.
	Transcripts bool
	// TranscriptHosts names the model's hosts, as in AllowHosts. With Transcripts, Cordon decrypts TLS to
	// them; it does not allow them. Empty means every host whose requests Cordon reads anyway.
	TranscriptHosts []string
	// Tripwires lists decoy credentials to plant: "aws", "github", "netrc" or "npm" for that tool's
	// file in the home folder, or the upper-case name of a variable.
	Tripwires []string
	// Size bounds the record, in bytes. 0 means DefaultRecordSize, and Unlimited none.
	Size int64
	// Complete stops the run when an event finds no room in the record, which otherwise marks a gap.
	Complete bool
}

// DefaultRecordSize bounds the record of a policy that sets no size.
const DefaultRecordSize = 256 << 20

const leastRecordSize = 1 << 20

// The decoys that are files.
const (
	DecoyAWS    = "aws"
	DecoyGitHub = "github"
	DecoyNetrc  = "netrc"
	DecoyNpm    = "npm"
)

// CheckTripwire accepts the name of a decoy file, or that of a variable in upper case.
func CheckTripwire(name string) error {
	files := []string{DecoyAWS, DecoyGitHub, DecoyNetrc, DecoyNpm}
	if slices.Contains(files, name) || name == strings.ToUpper(name) && CheckVariable(name) == nil {
		return nil
	}
	return advice.Input(fmt.Errorf("%q is no kind of decoy", name),
		"write one of %s, or a variable's name in upper case, such as DEPLOY_TOKEN", strings.Join(files, ", "))
}

// CheckRecordSize accepts a size that has room for a run's start and end.
func CheckRecordSize(size int64) error {
	if size == 0 || size == Unlimited || size >= leastRecordSize {
		return nil
	}
	return advice.Input(errors.New("that is too small for a record"), "give at least %s", FormatSize(leastRecordSize))
}

func (p Policy) validateRecord() error {
	var label []string
	if p.Label != "" {
		label = []string{p.Label}
	}
	return cmp.Or(
		each("label", label, CheckName),
		each("transcript-host", p.Record.TranscriptHosts, CheckHost),
		each("tripwire", p.Record.Tripwires, CheckTripwire),
		each("record-size", []int64{p.Record.Size}, CheckRecordSize),
	)
}
