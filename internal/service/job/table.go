package job

import (
	"bytes"
	_ "embed" // for the built-in table
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

//go:embed languages.toml
var builtin []byte

const (
	tableVersion = 1
	maxTableSize = 1 << 20
)

// Language says how to build and run code. In its commands, {file} is the source file, {stem} that file's
// name without folder and ending, {sources} all the files beside it that have its ending, and {cpus} the
// number of cores that the job may use.
type Language struct {
	Name    string   `toml:"-" json:"name"`
	Aliases []string `toml:"aliases" json:"aliases,omitempty"`
	// Endings, such as ".py", mark source files. A language that is another's test runner has none.
	Endings []string `toml:"endings" json:"endings,omitempty"`
	// File is where a job's code goes.
	File string `toml:"file" json:"file"`
	// Files are added to every job that has none of the same name.
	Files map[string]string `toml:"files" json:"files,omitempty"`
	// Env holds NAME=VALUE entries, in which $NAME is the value that the policy gives.
	Env []string `toml:"env" json:"env,omitempty"`

	// Compile, if set, runs in a sandbox of its own. The files that match Outputs go on to the next.
	Compile []string `toml:"compile" json:"compile,omitempty"`
	Outputs []string `toml:"outputs" json:"outputs,omitempty"`
	// Run starts the program, and Stdin comes before the job's own input. If either has {proof}, which is
	// a random file name of 32 characters, the job passes only if that file has content at the end.
	Run   []string `toml:"run" json:"run"`
	Stdin string   `toml:"stdin" json:"stdin,omitempty"`
	// NoTests is what a test runner that exits with 0 prints on stderr when it has found nothing to run.
	NoTests string `toml:"no_tests" json:"no_tests,omitempty"`
	// Syntax exits with 0 if {file} parses. It may be unset.
	Syntax []string `toml:"syntax" json:"syntax,omitempty"`
	// Check names the validator that judges the sources when the policy asks for a check. It is for a language
	// whose commands do not show the engine that code. Without it, the engine judges the commands.
	Check string `toml:"check" json:"check,omitempty"`

	// Cache names a build cache, which is filled by compiling the code in Warm before the first job.
	Cache string `toml:"cache" json:"cache,omitempty"`
	Warm  string `toml:"warm" json:"warm,omitempty"`
}

// Table is a set of languages. Nothing changes it once it is loaded.
type Table struct {
	languages map[string]*Language // by name and by alias
	locate    map[string][]string
}

type tableFile struct {
	Version  int                  `toml:"version"`
	Locate   map[string][]string  `toml:"locate"`
	Language map[string]*Language `toml:"language"`
}

// Builtin returns the languages that Cordon comes with.
func Builtin() *Table {
	t := &Table{languages: map[string]*Language{}, locate: map[string][]string{}}
	if err := t.add("the built-in languages", builtin); err != nil {
		panic(err)
	}
	return t
}

// Load returns the built-in languages, then those in the user's languages.toml, then those in the named
// files. A later language replaces an earlier one of the same name.
func Load(files ...string) (*Table, error) {
	t := Builtin()
	if userPolicy := load.UserFile(os.Getenv); userPolicy != "" {
		own := filepath.Join(filepath.Dir(userPolicy), "languages.toml")
		if _, err := os.Lstat(own); err == nil {
			files = append([]string{own}, files...)
		}
	}
	for _, name := range files {
		content, err := load.ReadFile(name, maxTableSize)
		if err != nil {
			return nil, err
		}
		if err := t.add(escape.Name(name), content); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Table) add(name string, content []byte) error {
	file, err := parseTable(content)
	if err != nil {
		return advice.Input(fmt.Errorf("%s: %w", name, err), "docs/batch.md lists the keys of a language")
	}
	maps.Copy(t.locate, file.Locate)
	for _, key := range slices.Sorted(maps.Keys(file.Language)) {
		language := file.Language[key]
		language.Name = strings.ToLower(key)
		for alias, old := range t.languages {
			if old.Name == language.Name {
				t.languages[alias] = language
			}
		}
		t.languages[language.Name] = language
		for _, alias := range language.Aliases {
			t.languages[strings.ToLower(alias)] = language
		}
	}
	return nil
}

func parseTable(content []byte) (*tableFile, error) {
	text, err := load.Text(content)
	if err != nil {
		return nil, err
	}
	file := &tableFile{Version: tableVersion}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(file); err != nil {
		return nil, placed(err)
	}
	if file.Version != tableVersion {
		return nil, fmt.Errorf("this Cordon reads version %d, not %d", tableVersion, file.Version)
	}
	for program, command := range file.Locate {
		if len(command) == 1 && command[0] == "" {
			return nil, fmt.Errorf("locate.%s names no program", escape.Name(program))
		}
	}
	for name, language := range file.Language {
		if err := language.validate(); err != nil {
			return nil, fmt.Errorf("language %s: %w", escape.Name(name), err)
		}
	}
	return file, nil
}

func placed(err error) error {
	var unknown *toml.StrictMissingError
	var malformed *toml.DecodeError
	switch {
	case errors.As(err, &unknown):
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %s", line, escape.Name(strings.Join(unknown.Errors[0].Key(), ".")))
	case errors.As(err, &malformed):
		line, column := malformed.Position()
		return fmt.Errorf("line %d, column %d: %s", line, column, escape.Line(strings.TrimPrefix(malformed.Error(), "toml: ")))
	}
	return err
}

func (l *Language) validate() error {
	switch {
	case l == nil || l.File == "" || len(l.Run) == 0:
		return errors.New("it needs both file and run")
	case len(l.Compile) > 0 && len(l.Outputs) == 0:
		return errors.New("compile needs outputs, the files that run gets from it")
	case l.Warm != "" && l.Cache == "":
		return errors.New("warm needs cache, the name of what it fills")
	case slices.ContainsFunc(l.Env, func(entry string) bool { return strings.Index(entry, "=") < 1 }):
		return errors.New("each entry of env must be NAME=VALUE")
	}
	for _, name := range append(slices.Sorted(maps.Keys(l.Files)), l.File) {
		if _, err := cleanName(name); err != nil {
			return err
		}
	}
	return nil
}

// Lookup finds a language by its name or an alias, in any case.
func (t *Table) Lookup(name string) (*Language, error) {
	if language := t.languages[strings.ToLower(name)]; language != nil {
		return language, nil
	}
	var names []string
	for _, language := range t.All() {
		names = append(names, language.Name)
	}
	unknown := fmt.Errorf("unknown language %.40q", name)
	if nearest := policy.Nearest(name, names); nearest != "" {
		return nil, advice.Input(unknown, "did you mean %s?", nearest)
	}
	return nil, advice.Input(unknown, "use one of %s, or add it to languages.toml", strings.Join(names, ", "))
}

// ForFile returns the language that has the file's ending, or nil.
func (t *Table) ForFile(name string) *Language {
	ending := strings.ToLower(path.Ext(name))
	for _, language := range t.All() {
		if slices.Contains(language.Endings, ending) {
			return language
		}
	}
	return nil
}

// All returns the languages in order of name.
func (t *Table) All() []*Language {
	all := slices.SortedFunc(maps.Values(t.languages), func(a, b *Language) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(all)
}
