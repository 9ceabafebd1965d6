package review

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/gitfile"
	"github.com/cordon/cordon/internal/hide"
)

// isGitConfig reports whether a change is to a repository's config, which may hold the user's tokens.
func (it item) isGitConfig() bool {
	named := strings.HasPrefix(strings.ToLower(path.Base(it.Path)), "config") && path.Dir(it.Path) == it.gitDir
	return named || it.gitDir != "" && it.IsGitInclude()
}

// newConfigDiff compares two git configs by their entries. The staged one has the host's tokens back in it, on
// lines that the run may have moved or added, so those tokens are masked on both sides.
func newConfigDiff(old, now string) (textDiff, error) {
	masks, masked := hide.Masks([]byte(old)), map[string]string{}
	before, oldErr := configListing(old, masks, masked)
	after, err := configListing(now, masks, masked)
	d := newTextDiff(before, after, 0)
	d.mask = func(mark byte, line string) string {
		if line = cmp.Or(masked[line], line); mark == '-' {
			return withoutCredentials(line)
		}
		return line
	}
	return d, cmp.Or(oldErr, err)
}

// configListing returns a git config with one whole name on each line, so that its diff needs no context.
// It adds to masked what to show for each line that holds a token.
func configListing(text string, masks, masked map[string]string) (string, error) {
	entries, err := gitfile.ParseConfig([]byte(text))
	if err != nil {
		return text, nil //nolint:nilerr // no token is put back into such a file
	}
	var out strings.Builder
	for _, e := range entries {
		if out.Len() > maxTextSize {
			return "", errors.New("it has too many entries to list")
		}
		line := configLine(e)
		out.WriteString(line)
		e.Subsection, e.Value = cmp.Or(masks[e.Subsection], e.Subsection), cmp.Or(masks[e.Value], e.Value)
		if shown := configLine(e); shown != line {
			masked[line] = shown
		}
	}
	return out.String(), nil
}

func configLine(e gitfile.ConfigEntry) string {
	if e.NoValue {
		return e.Name() + "\n"
	}
	return e.Name() + " = " + strings.ReplaceAll(e.Value, "\n", `\n`) + "\n"
}

// withoutCredentials masks by its looks a line that is taken out of the host's git config. Added lines are
// never masked that way, or a command could hide behind the mask.
func withoutCredentials(line string) string {
	name, _, _ := strings.Cut(line, " = ")
	for _, word := range []string{"extraheader", "pass", "token", "secret", "credential"} {
		if strings.Contains(strings.ToLower(name), word) && name != line {
			line = name + " = ***\n"
		}
	}
	scheme, at := strings.Index(line, "://"), strings.LastIndexByte(line, '@')
	if scheme >= 0 && at > scheme {
		return line[:scheme] + "://***" + line[at:]
	}
	return line
}
