//go:build linux

package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy/load"
)

const (
	sessionVersion = 1
	sessionAge     = 7 * 24 * time.Hour
	keyBytes       = 6
)

// A session keeps an agent's working folder from one sandbox to the next, in the file hook/KEY of the state folder.
type session struct{ dir, key string }

type place struct {
	Version int `json:"version"`
	// Agent is where the agent's own shell was at the last call, and Folder where that command ended.
	Agent  string `json:"agent"`
	Folder string `json:"folder"`
}

func sessionOf(stateDir string, e *Event) session {
	sum := sha256.Sum256([]byte(e.Session + "\x00" + e.Agent))
	return session{filepath.Join(stateDir, "hook"), hex.EncodeToString(sum[:keyBytes])}
}

func openSession(stateDir, key string) (session, error) {
	if raw, err := hex.DecodeString(key); err != nil || len(raw) != keyBytes {
		return session{}, advice.Input(fmt.Errorf("%.40q names no session", key), "leave this flag to `cordon hook`")
	}
	return session{filepath.Join(stateDir, "hook"), key}, nil
}

// staysAtTop reports whether the user has told Claude Code to start every command in the project's folder.
func staysAtTop() bool {
	set, _ := strconv.ParseBool(os.Getenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"))
	return set
}

// begin returns the folder for the next command. That is the agent's own, unless its shell could not follow
// the last command, as into a folder that is held in the stage.
func (s session) begin(agent string, carry bool) (string, error) {
	next := place{sessionVersion, agent, agent}
	last, known := s.read()
	if carry && last.Agent == agent {
		next.Folder = last.Folder
	}
	if !known {
		s.prune()
	}
	return next.Folder, s.write(next)
}

func (s session) end(folder string) error {
	last, _ := s.read()
	return s.write(place{sessionVersion, last.Agent, folder})
}

// read takes a file that is damaged, or of another version, for none: all that is lost is a cd.
func (s session) read() (p place, known bool) {
	text, err := os.ReadFile(filepath.Join(s.dir, s.key))
	if err != nil || json.Unmarshal(text, &p) != nil || p.Version != sessionVersion {
		return place{}, false
	}
	return p, true
}

func (s session) write(p place) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(s.dir, "new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(p), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(s.dir, s.key))
}

func (s session) prune() {
	entries, _ := os.ReadDir(s.dir) // what cannot be removed now is tried again by the next session
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > sessionAge {
			os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}

// Folder returns where a session's last command ended, or "." if the host's shell cannot follow it there.
// The sandbox chose the name, so no link on the host may lead it elsewhere.
func Folder(stateDir, key string) (string, error) {
	s, err := openSession(stateDir, key)
	if err != nil {
		return "", err
	}
	last, _ := s.read()
	if info, err := os.Stat(last.Folder + "/."); last.Folder != "" && err == nil && info.IsDir() && load.Resolved(last.Folder) == last.Folder {
		return last.Folder, nil
	}
	return ".", nil
}
