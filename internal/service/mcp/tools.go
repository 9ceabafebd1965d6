//go:build linux

package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/service/desk"
)

// defaultTimeout keeps a server that a model starts by mistake from holding the stage for the policy's half hour.
const defaultTimeout = 2 * time.Minute

type tools struct{ desk *desk.Desk }

func (t tools) addTo(server *sdk.Server) {
	p := t.desk.Policy()
	network := len(p.AllowHosts)+len(p.HostRules)+len(p.Secrets)+len(p.HostPorts) > 0
	reach := "There is no network."
	if network {
		reach = "The network is limited to what the user has allowed."
	}
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	stages := &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}

	sdk.AddTool(server, &sdk.Tool{
		Name: "run", Annotations: &sdk.ToolAnnotations{DestructiveHint: &network, OpenWorldHint: &network},
		Description: "Run a bash command in a new sandbox, from the top of the workspace. Files in the workspace last from call to call; " +
			"the working folder, variables, /tmp and background processes do not. " + reach,
	}, t.run)
	sdk.AddTool(server, &sdk.Tool{
		Name: "check", Annotations: reads,
		Description: "Compare code, and the files that it imports or runs, with the user's allowlists, without running it. Give code and its language, or the path of a file.",
	}, t.check)
	sdk.AddTool(server, &sdk.Tool{
		Name: "read_file", Annotations: reads,
		Description: "Read a text file as commands see it, or list a folder. Invisible characters are spelled out as escapes.",
	}, t.read)
	sdk.AddTool(server, &sdk.Tool{
		Name: "write_file", Annotations: stages, Description: "Create or replace a file in the stage, with the folders above it.",
	}, t.write)
	sdk.AddTool(server, &sdk.Tool{
		Name: "edit_file", Annotations: stages, Description: "Replace an exact text in a file, in the stage.",
	}, t.edit)
	sdk.AddTool(server, &sdk.Tool{
		Name: "diff", Annotations: reads,
		Description: "Show what the stage would change in the real workspace, and which files are held until the user accepts them.",
	}, t.diff)
}

type runInput struct {
	Command string  `json:"command" jsonschema:"the command line, for bash"`
	Stdin   string  `json:"stdin,omitempty" jsonschema:"its standard input"`
	Timeout float64 `json:"timeout_seconds,omitempty" jsonschema:"when to stop it; at most the user's limit"`
}

type runOutput struct {
	Outcome    string   `json:"outcome" jsonschema:"exited, or why it was stopped: signaled, timeout, memory, disk, output, killed or refused"`
	ExitCode   int      `json:"exit_code"`
	Stdout     string   `json:"stdout"`
	Stderr     string   `json:"stderr"`
	Truncated  bool     `json:"truncated,omitempty" jsonschema:"the middle of a stream is left out"`
	DurationMS float64  `json:"duration_ms"`
	Run        string   `json:"run" jsonschema:"the run's id in the user's audit log"`
	Notes      []string `json:"notes,omitempty" jsonschema:"what Cordon refused, denied, staged or held"`
}

func (t tools) run(ctx context.Context, _ *sdk.CallToolRequest, in runInput) (*sdk.CallToolResult, *runOutput, error) {
	if strings.TrimSpace(in.Command) == "" || in.Timeout < 0 {
		return nil, nil, advice.Input(errors.New("the command is empty, or the timeout below zero"), "give a command line such as `ls -l`")
	}
	command := desk.Command{Args: []string{"bash", "-c", in.Command}, Stdin: []byte(in.Stdin)}
	if in.Timeout > 0 {
		command.Limits.Timeout = max(time.Duration(min(in.Timeout, 1e9)*float64(time.Second)), time.Millisecond)
	} else if t.desk.Policy().Timeout == 0 {
		command.Limits.Timeout = defaultTimeout
	}
	result, err := t.desk.Run(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	stdout, cutOut := excerpt(result.Stdout)
	stderr, cutErr := excerpt(result.Stderr)
	out := &runOutput{
		Outcome: string(result.Outcome), ExitCode: result.ExitCode, Stdout: stdout, Stderr: stderr, Truncated: cutOut || cutErr,
		DurationMS: result.DurationMS, Run: result.ID, Notes: notesOn(result),
	}
	// The SDK adds this text by itself only to a reply that is no error.
	text, err := escape.JSON(out, "")
	reply := textReply(text)
	reply.IsError = result.Outcome != cordon.Exited
	return reply, out, err
}

func notesOn(result *cordon.Result) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, visible(fmt.Sprintf(format, args...))) }
	if result.Error != "" {
		note("%s", result.Error)
	}
	for _, finding := range some(result.Findings) {
		note("%s; %s", finding, finding.Fix)
	}
	for _, denial := range some(result.Denials) {
		switch {
		case denial.Kind == "check": // the error and the findings tell it
		case denial.Kind == "limit" && denial.Target == "timeout":
			note("%s; timeout_seconds can raise that as far as the user's own limit", denial.Rule)
		default:
			note("denied %s: %s; only the user can change that: %s", denial.Target, denial.Rule, denial.Hint)
		}
	}
	if c := result.Changes; c.Added+c.Modified+c.Deleted > 0 {
		ofGit := ""
		if count := c.Git.Added + c.Git.Modified + c.Git.Deleted; count > 0 {
			ofGit = fmt.Sprintf(", %d of git's own files", count)
		}
		note("staged: %d added, %d modified, %d deleted%s", c.Added-c.Git.Added, c.Modified-c.Git.Modified, c.Deleted-c.Git.Deleted, ofGit)
		for _, held := range some(c.Held) {
			note("held until the user accepts it: %s (%s)", escape.Name(held.Path), held.Reason)
		}
	}
	return notes
}

type checkInput struct {
	Code     string `json:"code,omitempty" jsonschema:"the code to check"`
	Language string `json:"language,omitempty" jsonschema:"sh, python, js, ts or go; for a path, its ending tells"`
	Path     string `json:"path,omitempty" jsonschema:"a file to check, in place of code"`
}

type checkOutput struct {
	Verdict  string           `json:"verdict" jsonschema:"allow or refuse"`
	Findings []cordon.Finding `json:"findings"`
}

func (t tools) check(ctx context.Context, _ *sdk.CallToolRequest, in checkInput) (*sdk.CallToolResult, *checkOutput, error) {
	if (in.Code == "") == (in.Path == "") {
		return nil, nil, advice.Input(errors.New("there is nothing to check, or two things"), "give either code or path")
	}
	verdict, err := t.desk.Check(ctx, in.Language, in.Code, in.Path)
	if err != nil {
		return nil, nil, err
	}
	out := &checkOutput{Verdict: verdict.Verdict, Findings: []cordon.Finding{}}
	for _, finding := range verdict.Findings[:min(len(verdict.Findings), 5*maxListed)] {
		finding.File, finding.Message, finding.Fix = visible(finding.File), visible(finding.Message), visible(finding.Fix)
		for i, file := range finding.Chain {
			finding.Chain[i] = visible(file)
		}
		out.Findings = append(out.Findings, finding)
	}
	return nil, out, nil
}

type readInput struct {
	Path   string `json:"path" jsonschema:"absolute, or from the top of the workspace"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line to read, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"the most lines to read"`
}

func (t tools) read(ctx context.Context, _ *sdk.CallToolRequest, in readInput) (*sdk.CallToolResult, any, error) {
	content, err := t.desk.Read(ctx, in.Path, in.Offset, maxText)
	if err != nil {
		return nil, nil, err
	}
	if bytes.IndexByte(content.Data, 0) >= 0 {
		return nil, nil, advice.Input(fmt.Errorf("%s is a binary file", escape.Name(in.Path)), "look at it with a command such as od or base64")
	}
	size, lines := 0, 0
	for line := range bytes.Lines(content.Data) {
		partial := content.Cut && line[len(line)-1] != '\n'
		if lines > 0 && (lines == in.Limit || partial) {
			break
		}
		size, lines = size+len(line), lines+1
	}
	reply := textReply(visible(string(content.Data[:size])))
	if content.Cut || size < len(content.Data) {
		more := fmt.Sprintf("[there is more: go on with offset %d]", max(in.Offset, 1)+lines)
		if content.Data[size-1] != '\n' {
			more = "[this line is cut short: read the rest with a command]"
		}
		reply.Content = append(reply.Content, &sdk.TextContent{Text: more})
	}
	return reply, nil, nil
}

type writeInput struct {
	Path       string `json:"path" jsonschema:"from the top of the workspace"`
	Content    string `json:"content"`
	Executable bool   `json:"executable,omitempty" jsonschema:"set the execute bit"`
}

func (t tools) write(ctx context.Context, _ *sdk.CallToolRequest, in writeInput) (*sdk.CallToolResult, any, error) {
	return changed(t.desk.Write(ctx, in.Path, cordon.File{Content: []byte(in.Content), Executable: in.Executable}))
}

type editInput struct {
	Path string `json:"path" jsonschema:"from the top of the workspace"`
	Old  string `json:"old_text" jsonschema:"the text to replace, which must occur just once"`
	New  string `json:"new_text"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace the text wherever it occurs"`
}

func (t tools) edit(ctx context.Context, _ *sdk.CallToolRequest, in editInput) (*sdk.CallToolResult, any, error) {
	return changed(t.desk.Edit(ctx, in.Path, in.Old, in.New, in.All))
}

func changed(result *cordon.Result, err error) (*sdk.CallToolResult, any, error) {
	if err != nil {
		return nil, nil, err
	}
	return textReply(cmp.Or(strings.Join(notesOn(result), "\n"), "written; the file is as it was")), nil, nil
}

type diffInput struct {
	Paths []string `json:"paths,omitempty" jsonschema:"show only these files, folders or globs"`
}

func (t tools) diff(ctx context.Context, _ *sdk.CallToolRequest, in diffInput) (*sdk.CallToolResult, any, error) {
	diff, err := t.desk.Diff(ctx, desk.DiffOptions{Paths: in.Paths, Limit: maxText})
	switch {
	case err != nil:
		return nil, nil, err
	case diff.Cut:
		return textReply(diff.Text, "[the diff is incomplete: name fewer paths]"), nil, nil
	}
	return textReply(cmp.Or(diff.Text, "no changes")), nil, nil
}
