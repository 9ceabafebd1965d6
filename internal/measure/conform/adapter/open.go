package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/policy"
)

// Open finds an adapter by what --sandbox takes: a built-in name, NAME=PROGRAM for another build of that
// sandbox, or the path of a TOML file or an executable. It runs nothing.
func Open(spec string) (*Adapter, error) {
	name, program, named := strings.Cut(spec, "=")
	var a *Adapter
	var err error
	switch b := findBuiltIn(name); {
	case b != nil:
		a, err = b.open(program, named)
	case strings.Contains(spec, "/") || strings.HasSuffix(spec, ".toml"):
		a, err = openOwn(spec)
	default:
		err = advice.Input(fmt.Errorf("no sandbox is called %s", escape.Name(name)), "%s", nameHint(name))
	}
	if err != nil {
		return nil, err
	}
	a.Spec = spec
	return a, nil
}

func nameHint(name string) string {
	for _, b := range builtIns() {
		if len(b.Needs) > 0 && b.Needs[0] == name && !strings.HasPrefix(b.Name, Cordon) {
			return "did you mean " + b.Name + "?"
		}
	}
	if exists(name) {
		return "for an adapter of your own, write ./" + escape.Name(name)
	}
	return policy.Choose(name, Names())
}

func (b *builtIn) open(program string, named bool) (a *Adapter, err error) {
	a = &Adapter{Description: b.Description, BuiltIn: b.Name, Untried: b.untried, Programs: map[string]string{}}
	switch {
	case !named:
		return a, nil
	case b.Name == None:
		return nil, advice.Input(errors.New("the sandbox none has no program"), "write --sandbox none")
	case strings.HasPrefix(b.Name, Cordon):
		a.Programs[Cordon], err = executable(program)
	default:
		a.Programs[b.Needs[0]], err = executable(program)
		a.Needs = b.Needs[1:]
	}
	return a, err
}

func executable(name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", advice.Input(fmt.Errorf("cannot use %s: %w", escape.Name(name), errors.Unwrap(err)), "check the path")
	case !info.Mode().IsRegular():
		return "", advice.Input(fmt.Errorf("%s is not a file", escape.Name(cmp.Or(name, "."))), "name a program")
	case info.Mode()&0o111 == 0:
		return "", advice.Input(fmt.Errorf("%s is not executable", escape.Name(name)), "run chmod +x on it; an adapter in TOML has a name that ends in .toml")
	}
	return path, nil
}

func openOwn(path string) (*Adapter, error) {
	base := filepath.Base(path)
	name := strings.TrimSuffix(base, filepath.Ext(base))
	if filepath.Ext(path) != ".toml" {
		program, err := executable(path)
		const inLab = "conform-adapter"
		return &Adapter{Description: Description{Name: name}, Executable: inLab, Programs: map[string]string{inLab: program}}, err
	}
	content, err := contract.ReadPlain(os.DirFS(filepath.Dir(path)), base)
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return nil, advice.Input(fmt.Errorf("cannot read %s: %w", escape.Name(path), err), "check the path")
	}
	a, problem := parseTemplate(content)
	if problem != nil {
		return nil, &advice.Error{Cause: fmt.Errorf("%s:%d: %s", escape.Name(path), problem.Line, problem.Problem), BadInput: true}
	}
	a.Name, a.Programs = cmp.Or(a.Name, name), map[string]string{}
	// A launcher named by a path is the host's file, found from the adapter's own folder.
	if launcher := a.Template.Command[0]; !strings.Contains(launcher, "/") {
		a.Needs = append([]string{launcher}, a.Needs...)
	} else {
		if !filepath.IsAbs(launcher) {
			launcher = filepath.Join(filepath.Dir(path), launcher)
		}
		a.Template.Command[0] = filepath.Base(launcher)
		a.Programs[filepath.Base(launcher)], err = executable(launcher)
	}
	return a, err
}
