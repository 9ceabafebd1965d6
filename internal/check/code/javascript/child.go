package javascript

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"

	"github.com/evanw/esbuild/pkg/api"
)

// esbuild has no depth limit, backtracks on some TypeScript, and cannot be interrupted. Only a process can be
// stopped, so a source that could be costly goes to a child that has these bounds.
const (
	childStack = 16 << 20 // room for twice flow.MaxDepth
	childHeap  = 128 << 20

	childVariable = "CORDON_PARSE_SCRIPT" // holds the loader
	exitCostly    = 3
)

var (
	// executable is this program, if it has called Isolate.
	executable string

	errDeep   = errors.New("the parser ran out of stack")
	errCostly = errors.New("the code takes too much time or memory to parse")
)

// Isolate has sources that could be costly parsed by this program in a process of its own, in which it does
// not return. Call it first thing. It is not the default, because the child runs every package's init again.
func Isolate() {
	loader, isChild := os.LookupEnv(childVariable)
	if !isChild {
		executable = self()
		return
	}
	if err := serve(loader); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(loader string) error {
	number, err := strconv.ParseUint(loader, 10, 16)
	if err != nil {
		return fmt.Errorf("%s is for Cordon's own use: unset it", childVariable)
	}
	source, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	debug.SetMaxStack(childStack)
	debug.SetMemoryLimit(childHeap / 2)
	go func() {
		awaitOverrun()
		os.Exit(exitCostly)
	}()
	return json.NewEncoder(os.Stdout).Encode(strip(source, api.Loader(number)))
}

func stripInChild(ctx context.Context, source []byte, loader api.Loader) (result stripped, err error) {
	var complaint bytes.Buffer
	child := exec.CommandContext(ctx, executable)
	child.Env = []string{fmt.Sprintf("%s=%d", childVariable, loader), "GOTRACEBACK=none", "GOMAXPROCS=2"}
	child.Stdin, child.Stderr = bytes.NewReader(source), &complaint
	output, err := child.Output()
	switch {
	case err == nil:
		err = json.Unmarshal(output, &result)
	case child.ProcessState.ExitCode() == exitCostly:
		return result, errCostly
	case bytes.Contains(complaint.Bytes(), []byte("stack overflow")):
		return result, errDeep
	}
	if err != nil {
		err = fmt.Errorf("parse JavaScript: %w", cmp.Or(context.Cause(ctx), err))
	}
	return result, err
}
