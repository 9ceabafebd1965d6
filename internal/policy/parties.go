package policy

import (
	"errors"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// Party is someone to tell directly when a run has touched what is theirs. It changes nothing in a run.
type Party struct {
	Name string
	// Contact says where to send their notice. Cordon only prints it.
	Contact string
	// Hosts lists their hosts, as in AllowHosts; Paths their files, as in Hide or as absolute globs;
	// and Secrets the names of their credentials.
	Hosts, Paths, Secrets []string
}

// Validate reports the first mistake in the entry.
func (p Party) Validate() error {
	switch {
	case strings.TrimSpace(p.Name) == "":
		return advice.Input(errors.New("it has no name"), `add one, such as name = "Example Ltd"`)
	case len(p.Hosts)+len(p.Paths)+len(p.Secrets) == 0:
		return advice.Input(errors.New("nothing is theirs"), "add hosts, paths or secrets")
	}
	return errors.Join(each("hosts", p.Hosts, CheckHost), each("paths", p.Paths, CheckGlob), each("secrets", p.Secrets, CheckVariable))
}
