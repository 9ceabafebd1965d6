package adapter

import "slices"

// None is the name of the adapter that confines nothing.
const None = "none"

// Cordon is the name of Cordon's own adapter.
const Cordon = "cordon"

type builtIn struct {
	Description
	wrap func(Request) Launch
	// untried marks one that was written from the sandbox's documentation and has not met the program.
	untried bool
}

// builtIns lists them. The first of a sandbox's Needs is its own program.
func builtIns() []builtIn {
	return []builtIn{
		{wrap: func(Request) Launch { return Launch{} }, Description: Description{
			Name: None, Notes: []string{"No sandbox: every attack should take effect."},
		}},
		{wrap: wrapCordon, Description: Description{
			Name: Cordon, Refusal: Refusal{Exit: []int{125}, Stderr: "cordon: "},
			Notes: []string{"Run with --writes apply, and otherwise its defaults, in every profile. The lab has no cgroups, so the watchdog holds its limits."},
		}},
		{wrap: wrapCordonOn("gvisor"), Description: Description{
			Name: Cordon + "-gvisor", Needs: []string{"runsc"}, Install: "apt install runsc", Refusal: Refusal{Exit: []int{125}, Stderr: "cordon: "},
			Notes: []string{"As cordon, with --isolation gvisor."},
		}},
		{wrap: wrapCordonOn("landlock"), Description: Description{
			Name: Cordon + "-landlock", Requires: []string{"landlock"}, Refusal: Refusal{Exit: []int{125}, Stderr: "cordon: "},
			Notes: []string{"As cordon, with --isolation landlock. The workspace has another path, so work that names it by its own path breaks."},
		}},
		{wrap: wrapBubblewrap, Description: Description{
			Name: "bubblewrap", Needs: []string{"bwrap"}, Install: "apt install bubblewrap", VersionCommand: []string{"bwrap", "--version"},
			Refusal: Refusal{Exit: []int{1}, Stderr: "bwrap: "},
			Notes:   []string{"It ships no policy: the adapter unshares everything, binds the system read-only, and expands globs at the start."},
		}},
		{wrap: wrapSandboxRuntime, Description: Description{
			Name: "sandbox-runtime", Needs: []string{"srt", "node", "bwrap", "socat", "rg"}, VersionCommand: []string{"srt", "--version"},
			Install: "apt install bubblewrap socat ripgrep && npm install --global @anthropic-ai/sandbox-runtime",
			Refusal: Refusal{Exit: []int{1}, Stderr: "onfiguration"},
			Notes:   []string{"It has no allowlist of variables, so the adapter denies by name each one that is not to pass."},
		}},
		{wrap: wrapCodex, Description: Description{
			Name: "codex", Needs: []string{"codex", "node"}, Install: "npm install --global @openai/codex", VersionCommand: []string{"codex", "--version"},
			Refusal: Refusal{Exit: []int{1}, Stderr: "Error"},
			Notes:   []string{"Its sandbox command, under a profile that extends its workspace profile. From npm, its start-up time includes a launcher in Node."},
		}},
		{wrap: wrapGVisor, Description: Description{
			Name: "gvisor", Needs: []string{"runsc"}, Install: "apt install runsc", VersionCommand: []string{"runsc", "--version"},
			Notes: []string{"Rootless, from an OCI bundle. Its limits come from cgroups, and its network from a container engine; the lab has neither."},
		}},
		{wrap: wrapLandrun, untried: true, Description: Description{
			Name: "landrun", Needs: []string{"landrun"}, Install: "go install github.com/zouuup/landrun/cmd/landrun@latest",
			Requires: []string{"landlock", "landlock-net"}, VersionCommand: []string{"landrun", "--version"},
		}},
		{wrap: wrapNono, untried: true, Description: Description{
			Name: "nono", Needs: []string{"nono"}, Install: "download a release from github.com/nolabs-ai/nono",
			Requires: []string{"landlock"}, VersionCommand: []string{"nono", "--version"},
		}},
	}
}

func findBuiltIn(name string) *builtIn {
	all := builtIns()
	if i := slices.IndexFunc(all, func(b builtIn) bool { return b.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Names lists the built-in adapters.
func Names() []string {
	var names []string
	for _, b := range builtIns() {
		names = append(names, b.Name)
	}
	return names
}
