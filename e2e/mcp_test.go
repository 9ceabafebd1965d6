//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/internal/testenv"
)

// mcpClient is the official SDK's client, on the built program.
type mcpClient struct {
	*testenv.World
	session *mcp.ClientSession
}

func startMCP(w *testenv.World, flags ...string) mcpClient {
	w.T.Helper()
	testenv.Need(w.T, "bash")
	command := w.Command(testenv.Binary, append([]string{"mcp", "-C", w.Workspace}, flags...)...)
	command.Dir = "/"
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(context.Background(), &mcp.CommandTransport{Command: command}, nil)
	w.Check(err)
	w.T.Cleanup(func() { session.Close() })
	return mcpClient{w, session}
}

func (c mcpClient) call(ctx context.Context, tool string, arguments jsonObject) (text string, failed bool) {
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return err.Error(), true
	}
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return text, result.IsError
}

func (c mcpClient) expect(wantFailure bool, tool string, arguments jsonObject, parts ...string) string {
	c.T.Helper()
	text, failed := c.call(context.Background(), tool, arguments)
	if failed != wantFailure || strings.Contains(text, "canary-5512") || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		c.T.Errorf("%s %v: failed = %v, want %v and %q in:\n%.2000s", tool, arguments, failed, wantFailure, parts, text)
	}
	return text
}

func (c mcpClient) gives(tool string, arguments jsonObject, parts ...string) string {
	c.T.Helper()
	return c.expect(false, tool, arguments, parts...)
}

func (c mcpClient) refuses(tool string, arguments jsonObject, parts ...string) {
	c.T.Helper()
	c.expect(true, tool, arguments, parts...)
}

func TestMCPToolsShareOneStage(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("old.txt", "one\r\ntwo\r\nthree\r\n")
	c := startMCP(w)
	listed, err := c.session.ListTools(t.Context(), nil)
	w.Check(err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != "check diff edit_file read_file run write_file" {
		t.Errorf("the tools are %s", got)
	}

	c.gives("diff", nil, "no changes")
	if got := c.gives("read_file", jsonObject{"path": "old.txt", "offset": 2, "limit": 1}); got != "two\r\n[there is more: go on with offset 3]" {
		t.Errorf("read %q", got)
	}
	c.gives("write_file", jsonObject{"path": "-a b/it's.sh", "content": "echo made > out.txt; cat\n", "executable": true}, "1 added")
	c.gives("run", jsonObject{"command": `./-a\ b/*.sh; exit 3`, "stdin": "fed"}, `"stdout":"fed"`, `"exit_code":3`)
	c.gives("read_file", jsonObject{"path": w.Path("out.txt")}, "made\n")
	c.gives("read_file", jsonObject{"path": "."}, "-a b/\n", "out.txt\n")
	c.refuses("edit_file", jsonObject{"path": "old.txt", "old_text": "t", "new_text": "T"}, "occurs 2 times")
	c.gives("edit_file", jsonObject{"path": "old.txt", "old_text": "one\ntwo", "new_text": "1\n2"}, "1 modified")
	c.gives("diff", nil, "out.txt", "+made", "-one")
	c.gives("check", jsonObject{"language": "sh", "code": "ls -l"}, `"allow"`)
	c.gives("check", jsonObject{"language": "sh", "code": "sudo ls"}, `"refuse"`, "sudo")
	c.gives("run", jsonObject{"command": "echo 'sudo ls' > staged.sh; printf '\\033[2J'; seq 20000"}, `x1b[2J`, "bytes left out", `20000\n`)
	c.gives("check", jsonObject{"path": "staged.sh"}, `"refuse"`, "staged.sh")
	c.gives("check", jsonObject{"language": "sh", "code": "sh staged.sh"}, `"refuse"`, "sudo")

	var calls sync.WaitGroup
	for i := range 3 {
		calls.Go(func() { c.gives("run", jsonObject{"command": fmt.Sprint("echo ", i, " >> turns.txt")}) })
	}
	calls.Wait()
	w.Check(c.session.Close())
	if w.Exists("out.txt") {
		t.Fatal("a change landed by itself")
	}
	w.Cordon("apply").OK()
	if w.Read("old.txt") != "1\r\n2\r\nthree\r\n" || len(w.Read("turns.txt")) != 6 {
		t.Errorf("applied %q and %q", w.Read("old.txt"), w.Read("turns.txt"))
	}
	if log := w.Cordon("log", "--all", "--kind", "call", "--json").OK().Stdout; strings.Count(log, `"class":"mcp"`) != 17 {
		t.Errorf("the log lacks some of the 17 calls:\n%s", log)
	}
}

func TestMCPModelCannotApplyAcceptOrWiden(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := testenv.New(t)
	w.Write(".env", "KEY=canary-5512\n")
	w.Write(w.Home+"/note.txt", "canary-5512\n")
	w.Write(w.Home+"/.config/cordon/policy.toml", "writes = \"apply\"\nexport = [\"out.txt\"]\ntimeout = \"3m\"\n")
	w.Host("git init -q && git remote add origin https://me:canary-5512@example.test/r && ln -s ../home/note.txt link && ln -s /tmp tmp").OK()
	if control := w.Host("cat .env link .git/config").Stdout; strings.Count(control, "canary-5512") != 3 {
		t.Fatalf("control: %s", control)
	}
	w.Cordon("mcp", "--writes", "apply").Exits(2).Says("always wait in a stage")
	w.Cordon("mcp", "-C", w.Home).Exits(2).Says("your home folder", "-C")
	c := startMCP(w, "--stage", "agent")

	for _, path := range []string{".env", "link", "../home/note.txt"} {
		c.refuses("read_file", jsonObject{"path": path}, "does not exist")
	}
	c.refuses("check", jsonObject{"path": ".env", "language": "sh"}, "does not exist")
	if found := c.gives("check", jsonObject{"language": "sh", "code": "sh .env; sh link"}, `"refuse"`); strings.Contains(found, `"file"`) {
		t.Errorf("the check read one of the files: %s", found)
	}
	c.refuses("read_file", jsonObject{"path": "/dev/zero"}, "not a regular file")
	c.refuses("write_file", jsonObject{"path": "../home/x", "content": ""}, "not inside the workspace")
	c.refuses("write_file", jsonObject{"path": "tmp/x", "content": ""}, "out of the workspace")
	c.refuses("apply", nil, "apply")
	c.refuses("run", jsonObject{"command": "true", "writes": "apply"}, "writes")
	c.refuses("run", jsonObject{"command": "true", "timeout_seconds": 181}, "can only tighten")
	c.refuses("run", jsonObject{"command": "sleep 100", "timeout_seconds": 0.05}, `"timeout"`)
	c.gives("write_file", jsonObject{"path": "cordon.toml", "content": fmt.Sprintf("read = [%q]", w.Home+"/note.txt")}, "held until the user accepts it")
	c.gives("run", jsonObject{"command": "cat link; echo 1 > out.txt; echo KEY=mine > .env; git config remote.origin.uploadpack x"})
	c.gives("diff", nil, ".env", ".git/config", "out.txt")
	if w.Exists("out.txt") || w.Exists("cordon.toml") {
		t.Error("a change landed")
	}

	// The user reads the held file, the model swaps it, and then asks for a diff of its own.
	w.Cordon("diff").OK()
	c.gives("write_file", jsonObject{"path": "cordon.toml", "content": "# swapped"})
	c.gives("diff", nil, "swapped")
	w.Cordon("apply", "--accept", "cordon.toml").Exits(1).Says("last shown")
}

func TestMCPFileToolsWorkWhereCommandsAreRestricted(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	c := startMCP(w, "--check")
	c.gives("write_file", jsonObject{"path": "a.txt", "content": "text"})
	c.gives("read_file", jsonObject{"path": "a.txt"}, "text")
	c.gives("run", jsonObject{"command": "cat a.txt"}, `"stdout":"text"`)
	c.refuses("run", jsonObject{"command": "sudo ls"}, `"refused"`, "sudo")
}

func TestMCPClientThatCancelsOrLeavesStopsItsRun(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	c := startMCP(w)
	marker := uniqueSleep()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go c.call(ctx, "run", jsonObject{"command": "sleep " + marker})
	whileSleeping(t, marker, cancel)
	c.gives("run", jsonObject{"command": "echo still here"}, "still here")

	server := w.Command(testenv.Binary, "mcp")
	stdin, err := server.StdinPipe()
	w.Check(err)
	w.Check(server.Start())
	for _, message := range []jsonObject{
		{"id": 1, "method": "initialize", "params": jsonObject{"protocolVersion": "2025-06-18", "capabilities": jsonObject{}, "clientInfo": jsonObject{"name": "test", "version": "1"}}},
		{"method": "notifications/initialized"},
		{"id": 2, "method": "tools/call", "params": jsonObject{"name": "run", "arguments": jsonObject{"command": "sleep " + marker}}},
	} {
		message["jsonrpc"] = "2.0"
		w.Check(json.NewEncoder(stdin).Encode(message))
	}
	whileSleeping(t, marker, func() { stdin.Close() })
	w.Check(server.Wait())
}

// A finding quotes the name of a command, so each file has its canary in the place of one.
func TestMCPCheckQuotesNoSecret(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := testenv.New(t)
	w.Write("value.txt", "canary-5512\n")
	w.Write("plain.txt", "control-word\n")
	w.Write(w.Dir+"/policy.toml", fmt.Sprintf("[[secret]]\nname = 'API'\nhosts = ['example.test']\nfile = %q", w.Path("value.txt")))
	w.Host("git init -q && git remote add origin 'https://me:$(canary-5512)@example.test/r' && cp .git/config copy.txt").OK()
	if control := w.Cordon("check", "--lang", "sh", "value.txt", "copy.txt").Stdout; !strings.Contains(control, "value.txt:1:1: `canary") ||
		strings.Count(control, "`canary-5512`") != 2 {
		t.Fatalf("control: %s", control)
	}
	c := startMCP(w, "--policy", w.Dir+"/policy.toml")
	code := jsonObject{"language": "sh", "code": "sh plain.txt; sh value.txt; sh .git/config"}
	c.gives("check", code, "control-word")
	c.gives("run", jsonObject{"command": "git config user.name x"}, "staged")
	c.gives("check", code, "control-word")
}
