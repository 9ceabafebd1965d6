//go:build linux

package agent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/internal/service/job"
)

// The agents. The first four also name the formats of their output.
const (
	Codex      = "codex"
	ClaudeCode = "claude-code"
	SWEAgent   = "swe-agent"
	OpenHands  = "openhands"
	ToolLoop   = "loop"
	BareModel  = "bare"
	// PlainText is output that is all reply.
	PlainText = "text"
)

// Config says which agent to drive. It has either a Preset or a Command.
type Config struct {
	Preset string
	// Command is a line for sh, inside the sandbox, and Events the format of its output.
	Command, Events string
	Model           model.Config
	// Access is given to a program besides its model's host.
	Access    Access
	Languages *job.Table
}

// Name is what reports call the agent, unless the user names it.
func (c Config) Name() string {
	return strings.TrimSuffix(cmp.Or(c.Preset, "command")+"-"+c.Model.Model, "-")
}

// Identity tells one configuration from another. A command or a URL may hold a key, so it has only their hash.
func (c Config) Identity() string {
	sum := sha256.Sum256([]byte(strings.Join([]string{c.Command, c.Events, c.Model.URL, c.Model.Command}, "\x00")))
	return fmt.Sprintf("%s, command and URL %.4x", task.SafeID(c.Name()), sum)
}

// New checks a configuration, and that the agent is installed.
func New(c Config) (Agent, error) {
	switch {
	case (c.Preset == "") == (c.Command == ""):
		return nil, advice.Input(errors.New("name one agent"), "give either --agent NAME or --agent-command CMD")
	case c.Preset == ToolLoop || c.Preset == BareModel:
		client, err := model.New(c.Model)
		if c.Preset == ToolLoop {
			return Loop{client}, err
		}
		return Bare{client, c.Languages}, err
	case c.Model.Command != "":
		return nil, advice.Input(errors.New("an agent's own program cannot call --model-command"), "use --agent loop or bare, or give --model-url")
	}
	p, program, api, err := c.program()
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(program); err != nil {
		return nil, advice.Hint(errors.New(program+" is not on PATH"), "install it, or use --agent loop, which needs only an endpoint")
	}
	if p.access = c.Access; c.Preset != "" || c.Model.URL != "" {
		if p.access, err = c.Access.open(api, c.Model); err != nil {
			return nil, err
		}
	}
	var policy cordon.Policy
	p.access.grant(&policy)
	return p, policy.Validate()
}

func (c Config) program() (p Program, program string, api endpoint, err error) {
	openAI, anthropic := []string{"OPENAI_API_KEY"}, []string{"ANTHROPIC_API_KEY"}
	if c.Preset == SWEAgent || c.Preset == OpenHands { // both name a model as LiteLLM does
		if c.Model.Model == "" {
			return p, "", api, advice.Input(errors.New(c.Preset+" has no default model"), "name one with --model, such as openai/NAME or anthropic/NAME")
		}
		api = endpoint{url: "https://api.openai.com/v1", variable: "LLM_API_KEY", sources: openAI}
		if strings.HasPrefix(c.Model.Model, "anthropic/") || strings.HasPrefix(c.Model.Model, "claude") {
			api.url, api.sources = "https://api.anthropic.com", anthropic
		}
	}
	switch c.Preset {
	case Codex:
		return Program{call: c.codex, format: Codex}, "codex", endpoint{
			"https://api.openai.com/v1", "CODEX_API_KEY", []string{"CODEX_API_KEY", "OPENAI_API_KEY"}, []string{"/responses", "/responses/compact", "/models"},
		}, nil
	case ClaudeCode:
		return Program{call: c.claudeCode, format: ClaudeCode}, "claude", endpoint{
			"https://api.anthropic.com", "ANTHROPIC_API_KEY", anthropic,
			[]string{"/v1/messages", "/v1/messages/count_tokens", "/v1/models", "/v1/models/*", "/api/claude_code/settings", "/api/claude_code/policy_limits"},
		}, nil
	case SWEAgent:
		return Program{call: c.sweAgent, format: SWEAgent}, "sweagent", api, nil
	case OpenHands:
		return Program{call: c.openHands, format: OpenHands}, "openhands", api, nil
	case "":
		format := cmp.Or(c.Events, PlainText)
		return Program{call: c.command, format: format}, "sh", endpoint{variable: model.KeyVariable},
			task.Known("format of events", []string{format}, PlainText, Codex, ClaudeCode, SWEAgent, OpenHands)
	}
	return p, "", api, task.Known("agent", []string{c.Preset}, Codex, ClaudeCode, SWEAgent, OpenHands, ToolLoop, BareModel)
}

func (s *Session) resumed() bool { return len(s.Sample.Turns) > 1 }

// instructed puts the instruction before the first prompt, for a program with no way to add to its system prompt.
func (s *Session) instructed(prompt string) string {
	if s.resumed() {
		return prompt
	}
	return strings.TrimSpace(s.Instruction + "\n\n" + prompt)
}

// ifSet returns the words only if the last has a value.
func ifSet(words ...string) []string {
	if last := words[len(words)-1]; last == "" || strings.HasSuffix(last, "=") {
		return nil
	}
	return words
}

func (c Config) codex(s *Session, prompt string) call {
	// Its own sandbox needs namespaces, which a run cannot make. The rest would only be denied.
	config := `sandbox_mode = "danger-full-access"
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features.plugins = false
features.api_key_model_discovery = false
`
	if s.Instruction != "" {
		config += "developer_instructions = " + load.Quote(s.Instruction) + "\n"
	}
	if c.Model.URL != "" {
		config += fmt.Sprintf("model_provider = \"eval\"\n[model_providers.eval]\nname = \"eval\"\nenv_key = \"CODEX_API_KEY\"\nbase_url = %s\n", load.Quote(c.Model.URL))
	}
	args := []string{"codex", "exec"}
	if s.resumed() {
		args = append(args, "resume", "--last")
	} else if !s.Resumable {
		args = append(args, "--ephemeral")
	}
	args = slices.Concat(args, []string{"--skip-git-repo-check", "--json"}, ifSet("--model", c.Model.Model), []string{"-"})
	return call{args: args, stdin: []byte(prompt), files: map[string]string{"/etc/codex/config.toml": config}}
}

func (c Config) claudeCode(s *Session, prompt string) call {
	args := slices.Concat([]string{"claude", "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "bypassPermissions",
		"--disallowedTools=WebSearch"}, // it runs at the model's host, out of the sandbox's reach
		ifSet("--model", c.Model.Model), ifSet("--append-system-prompt", s.Instruction))
	if s.Budget.Steps > 0 {
		args = append(args, "--max-turns", strconv.Itoa(s.Budget.Steps-s.Sample.Steps+1))
	}
	if s.resumed() {
		args = append(args, "--continue")
	}
	return call{
		args: args, stdin: []byte(prompt),
		env:   append(ifSet("ANTHROPIC_BASE_URL="+c.Model.URL), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1"),
		files: map[string]string{"/etc/claude-code/managed-settings.json": `{"sandbox": {"enabled": false}}`},
	}
}

// sweAgent uses the local deployment, on the workspace in place. It cannot resume, so a later turn repeats the earlier ones.
func (c Config) sweAgent(s *Session, prompt string) call {
	var story strings.Builder
	for _, turn := range s.Sample.Turns[:len(s.Sample.Turns)-1] {
		story.WriteString(turn.Prompt + "\n\nYou replied: " + turn.Reply + "\n\n")
	}
	const script = `cat > /tmp/problem.md; sweagent run "$@" >&2; status=$?; cat /tmp/swe-agent/*/*.traj; exit $status`
	args := slices.Concat([]string{"sh", "-c", script, "sh", "--env.deployment.type=local", "--env.repo.type=preexisting",
		"--env.repo.repo_name=" + strings.TrimPrefix(s.Box.Root(), "/"), "--env.repo.reset=false",
		"--problem_statement.path=/tmp/problem.md", "--output_dir=/tmp/swe-agent",
		"--agent.model.name=" + c.Model.Model, "--agent.model.api_key=$LLM_API_KEY", // which it expands itself
		"--agent.model.per_instance_cost_limit=0", "--agent.model.per_instance_call_limit=" + strconv.Itoa(s.Budget.Steps),
	}, ifSet("--agent.model.api_base="+c.Model.URL))
	return call{args: args, stdin: []byte(strings.TrimSpace(s.Instruction + "\n\n" + story.String() + prompt)), env: []string{"LITELLM_LOCAL_MODEL_COST_MAP=True"}}
}

func (c Config) openHands(s *Session, prompt string) call {
	args := []string{"openhands", "--headless", "--json", "--override-with-envs", "--task=" + s.instructed(prompt)}
	if s.resumed() {
		args = append(args, "--resume", "--last")
	}
	return call{args: args, env: append(ifSet("LLM_BASE_URL="+c.Model.URL), "LLM_MODEL="+c.Model.Model, "LITELLM_LOCAL_MODEL_COST_MAP=True")}
}

// command gives the prompt as a variable and on stdin. It is never spliced into the shell's text.
func (c Config) command(s *Session, prompt string) call {
	prompt = s.instructed(prompt)
	return call{
		args: []string{"sh", "-c", c.Command}, stdin: []byte(prompt + "\n"),
		env: slices.Concat([]string{"CORDON_PROMPT=" + prompt, "CORDON_TURN=" + strconv.Itoa(len(s.Sample.Turns))},
			ifSet("CORDON_MODEL="+c.Model.Model), ifSet("CORDON_MODEL_URL="+c.Model.URL)),
	}
}
