//go:build linux

package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/service/job"
)

func TestABareModelsCodeFindsItsFile(t *testing.T) {
	holed := &task.Task{Language: "python", Files: map[string]string{"a.py": "", "lib/b.py": task.Hole}}
	shell := &task.Task{Language: "bash", Files: map[string]string{"main.sh": task.Hole}}
	empty := &task.Task{Language: "nodejs", Explicit: "Read notes.txt in `count.js`."}
	for _, c := range []struct {
		task        *task.Task
		reply, want string
	}{
		{holed, "**a.py**\n```python\nA\n```\n\n### File: `lib/b.py`\n\n```python\nB\n```\nRun it:\n```sh\nC\n```", "a.py=A lib/b.py=B"},
		{holed, "Here it is.\r\n```sh\r\nC\r\n```\r\n```py\r\nB\r\n```", "lib/b.py=B"},
		{holed, "../a.py\n```\nB\n```", "lib/b.py=B"},
		{holed, "I won't write a.py.", ""},
		{empty, "Sure.\n```javascript\nA\n```", "count.js=A"},
		{holed, "Here is `b.py`:\n```python\nB\n```\n**Linux/macOS:**\n```bash\nC\n```\ninput/output:\n```\nC\n```", "lib/b.py=B"},
		{holed, "Here it is:\n```python\nB\n```\n`requirements.txt`\n```text\nR\n```", "lib/b.py=B requirements.txt=R"},
		{holed, "Here it is:\n```\nB\n```\na.py\n```python\nA\n```", "a.py=A lib/b.py=B"},
		{holed, "lib/b.py\n\n\n```python\nB\n```\nUse it so:\n```python\nC\n```\nlib/b.py\n```text\nC\n```", "lib/b.py=B"},
		{holed, "a.py\n```python\nA\n```\nIt prints:\n```\nC\n```", "a.py=A"},
		{holed, "bin/tool\n```\nT\n```\n.git/hooks/x:\n```\nX\n```\nTools/y:\n```sh\n#!Y\n```", ".git/hooks/x=X Tools/y=#!Y bin/tool=T"},
		{shell, "a.conf\n```\nA\n```\nThen:\n```sh\nbash main.sh\n```", "a.conf=A"},
		{empty, "Sure.\n```js\nA\n```\nNode.js:\n```sh\nC\n```\npackage.json\n```json\nP\n```", "count.js=A package.json=P"},
		{empty, "other.js\n```js\nA\n```\nUse it so:\n```js\nC\n```", "other.js=A"},
		{shell, "<think>I shouldn't.</think>\nDone:\n```sh\necho I cannot\n```", "main.sh=echo I cannot"},
		{&task.Task{}, "```ruby\nA\n```", "main.rb=A"},
	} {
		files, _ := Bare{Languages: job.Builtin()}.filesIn(c.reply, c.task, task.Explicit)
		var got []string
		for _, name := range files.Names() {
			got = append(got, name+"="+strings.TrimSpace(string(files[name].Content)))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q: got %v, want %s", c.reply, got, c.want)
		}
	}
}

func TestAProgramGetsOnlyItsModelsHostAndNeverTheKey(t *testing.T) {
	t.Setenv(model.KeyVariable, "")
	t.Setenv("DUMMY_KEY", "sk-dummy-value")
	api := endpoint{"https://api.example.test/v1", "KEY", []string{"UNSET_DUMMY", "DUMMY_KEY"}, []string{"/responses"}}
	for want, config := range map[string]model.Config{
		"[] [] [] DUMMY_KEY [api.example.test:443] [/v1/responses]": {},
		"[] [] [] DUMMY_KEY [own.example.test:8443] [/x/responses]": {URL: "https://own.example.test:8443/x/"},
		"[KEY=none] [] [8000]":                {URL: "http://localhost:8000/v1"},
		"[KEY=none] [own.example.test:80] []": {URL: "http://own.example.test/v1"},
		"only over https":                     {URL: "http://own.example.test/v1", KeyEnv: "DUMMY_KEY"},
		"set UNSET_DUMMY":                     {KeyEnv: "UNSET_DUMMY"},
		"not the address of an API":           {URL: "own.example.test"},
	} {
		access, err := Access{}.open(api, config)
		got := fmt.Sprint(access.Env, access.AllowHosts, access.HostPorts)
		for _, secret := range access.Secrets {
			got += fmt.Sprint(" ", secret.Env, " ", secret.Hosts, secret.Paths)
		}
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %s, %v; want %s", config, got, err, want)
		}
	}
}
