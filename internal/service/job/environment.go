package job

import (
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon"
)

// cores returns how many cores a job may use.
func cores(p cordon.Policy) int {
	if p.CPUs > 0 {
		return min(int(math.Ceil(p.CPUs)), runtime.NumCPU())
	}
	return runtime.NumCPU()
}

// environment returns the policy's variables, after the thread counts and before the language's own.
//
// Numerical libraries start a thread for each of the host's cores, whatever the quota, and those threads
// spin. Jobs run side by side, so without a limit on cores each gets one such thread.
func environment(p cordon.Policy, language *Language) []string {
	counts, threads := []string{"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS"}, "=1"
	if p.CPUs > 0 {
		counts, threads = append(counts, "GOMAXPROCS", "RAYON_NUM_THREADS", "PYTHON_CPU_COUNT"), "="+strconv.Itoa(cores(p))
	}
	env := make([]string, 0, len(counts)+len(p.Env)+len(language.Env))
	for _, name := range counts {
		env = append(env, name+threads)
	}
	env = append(env, p.Env...)
	for _, entry := range language.Env {
		env = append(env, os.Expand(entry, func(name string) string { return valueOf(p.Env, name) }))
	}
	return env
}

// valueOf returns what a policy's entries give a variable. Of the caller's that they do not pass it reads
// only PATH, which every run gets.
func valueOf(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if entry == name {
			return os.Getenv(name)
		}
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	if name == "PATH" {
		return os.Getenv(name)
	}
	return ""
}
