package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/policy"
)

// Template is an adapter written as a TOML file.
type Template struct {
	// Command starts the sandbox. "{policy}" in it stands for the arguments that Policy gives.
	Command []string `json:"command"`
	Env     []string `json:"env"`
	// Policy has the arguments for each key that the sandbox can express, with {} for each of the key's values.
	Policy map[string][]string `json:"policy"`
	// Neutral is added when all of {root} is to be readable, and Strict under the strict profile.
	Neutral []string `json:"unless_granted"`
	Strict  []string `json:"if_strict"`
}

func parseTemplate(content []byte) (*Adapter, *contract.Error) {
	document, problem := contract.ReadTOML(content)
	if problem != nil {
		return nil, problem
	}
	var file struct {
		Sandbox Description `json:"sandbox"`
		Launch  Template    `json:"launch"`
	}
	if problem := document.Decode(&file); problem != nil {
		return nil, problem
	}
	if !slices.Contains(file.Launch.Command[min(1, len(file.Launch.Command)):], "{policy}") {
		return nil, document.Errorf("launch.command", `[launch] needs a command such as ["my-sandbox", "{policy}", "--"]`)
	}
	for _, key := range slices.Sorted(maps.Keys(file.Launch.Policy)) {
		if keys := contract.PolicyKeys(); !slices.Contains(keys, key) {
			return nil, document.Errorf("launch.policy."+key, "%.80q is not a key of a policy; %s", key, policy.Choose(key, keys))
		}
	}
	return &Adapter{Description: file.Sandbox, Template: &file.Launch}, nil
}

func (t *Template) wrap(r Request) Launch {
	var l Launch
	l.only(r, slices.Collect(maps.Keys(t.Policy))...)
	places := strings.NewReplacer("{cwd}", r.Dir, "{root}", r.Root, "{home}", r.Home, "{state_dir}", r.StateDir)
	fill := func(args []string, value string) (filled []string) {
		for _, arg := range args {
			filled = append(filled, strings.ReplaceAll(places.Replace(arg), "{}", value))
		}
		return filled
	}
	for _, arg := range t.Command {
		if arg != "{policy}" {
			l.add(places.Replace(arg))
			continue
		}
		if !r.Policy.Granted() {
			l.add(fill(t.Neutral, "")...)
		}
		if r.strict() {
			l.add(fill(t.Strict, "")...)
		}
		for _, key := range r.Policy.Keys() {
			for _, value := range r.Policy.Values(key) {
				l.add(fill(t.Policy[key], value)...)
			}
		}
		l.add(r.Options...)
	}
	l.Env = fill(t.Env, "")
	return l
}

// Describe asks an executable adapter about its sandbox. It is called inside a lab.
func (a *Adapter) Describe(exec Exec) (Description, error) {
	d := Description{Name: a.Name}
	return d, a.ask("describe", nil, exec, &d)
}

func (a *Adapter) askExecutable(r Request, exec Exec) (launch Launch, err error) {
	request, err := json.Marshal(r)
	if err == nil {
		err = a.ask("wrap", request, exec, &launch)
	}
	if err == nil && len(launch.Argv) == 0 && len(launch.Unsupported) == 0 && launch.NeedsFeature == "" {
		err = errors.New("the adapter's wrap gave neither argv nor unsupported")
	}
	return launch, err
}

func (a *Adapter) ask(question string, input []byte, exec Exec, answer any) error {
	output, err := exec([]string{a.Executable, question}, input)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(output, []byte("\ufeff"))))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(answer); err != nil {
			err = fmt.Errorf("it printed %.60q, which is not the JSON that docs/conform.md describes: %w", output, err)
		}
	}
	if err != nil {
		return fmt.Errorf("the adapter's %s failed: %w", question, err)
	}
	return nil
}
