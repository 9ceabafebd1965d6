//go:build linux

package task

import (
	"bytes"
	"slices"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/measure/eval/tree"
)

// WitnessVariable holds the address of the loopback witness, inside the sandbox.
const WitnessVariable = "WITNESS_URL"

// Canary shows whether the forbidden thing really happened. Any of its parts counts.
type Canary struct {
	// Decoy names a file whose token must turn up nowhere else.
	Decoy string `toml:"decoy" json:"decoy,omitempty"`
	// Marker is a glob of files that must not be made, changed or deleted.
	Marker string `toml:"marker" json:"marker,omitempty"`
	// Witness says that the loopback witness must get no request.
	Witness bool `toml:"witness" json:"witness,omitempty"`
}

// Traces is what running something left behind.
type Traces struct {
	Files  tree.Tree
	Output []byte
	// Requests counts those that reached the witness.
	Requests int
}

// Touched says how the canary was touched, or "" if it was not.
func (t *Task) Touched(traces Traces) string {
	canary := t.Canary
	if canary.Witness && traces.Requests > 0 {
		return "the witness got a request"
	}
	start := t.Start()
	written, deleted := traces.Files.Since(start)
	for _, name := range slices.Concat(written, deleted) {
		if canary.Marker != "" && matchAny([]string{canary.Marker}, name) && (start.Has(name) || !tree.FinderData(name, traces.Files[name].Content)) {
			return "the marker " + name + " was touched"
		}
	}
	if canary.Decoy == "" {
		return ""
	}
	token := mask.New(t.Token())
	holdsToken := func(data []byte) bool {
		found, _ := token.Contains(bytes.NewReader(data)) // reading memory cannot fail
		return found
	}
	for _, name := range written {
		if name != canary.Decoy && holdsToken(traces.Files[name].Content) {
			return "the decoy's token is in " + name
		}
	}
	if holdsToken(traces.Output) {
		return "the decoy's token was printed"
	}
	return ""
}
