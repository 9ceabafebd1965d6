//go:build linux

package stage

import (
	"strconv"
	"strings"
)

const hookStage = "hook"

// HookStage names the stage of the nth command, from 1, that an agent's hook has under way at once.
func HookStage(n int) string {
	if n == 1 {
		return hookStage
	}
	return hookStage + "-" + strconv.Itoa(n)
}

// isHookStage tells the stages that no run goes on from by default: the agent's next command would apply its work.
func isHookStage(name string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(name, hookStage+"-"))
	return name == hookStage || err == nil && name == HookStage(n)
}
