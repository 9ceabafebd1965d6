package sqlcheck

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cordon/cordon/internal/testenv"
)

// startPostgres starts a server that listens on a Unix socket only, and returns its URL and a plain connection, as the control.
func startPostgres(t *testing.T) (string, *pgconn.PgConn) {
	initdb := "initdb"
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		initdb = debian[len(debian)-1]
	}
	testenv.Need(t, initdb)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "pg") // short enough for a socket, and not below a folder that only root can enter
	must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	runtime.LockOSThread() // Pdeathsig goes by the thread
	t.Cleanup(runtime.UnlockOSThread)
	process := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		process.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
		must(os.Chown(dir, 65534, 65534))
	} else if _, err := user.LookupId(strconv.Itoa(os.Getuid())); err != nil { // and initdb as a uid with no name
		process.Cloneflags = syscall.CLONE_NEWUSER
		process.UidMappings = []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getuid(), Size: 1}}
		process.GidMappings = []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getgid(), Size: 1}}
	}
	command := func(program string, args ...string) *exec.Cmd {
		c := exec.Command(filepath.Join(filepath.Dir(initdb), program), append(args, "-D", filepath.Join(dir, "data"))...)
		c.Dir, c.SysProcAttr, c.Env = dir, process, []string{"PATH=" + os.Getenv("PATH")}
		return c
	}
	if output, err := command("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "owner").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	server := command("postgres", "-k", dir, "-h", "", "-p", "5432", "-F", "-c", "shared_buffers=8MB")
	must(server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGINT)
		_ = server.Wait()
	})
	address := "postgres://owner@/postgres?port=5432&host=" + url.QueryEscape(dir)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(t.Context(), address)
		if err == nil {
			return address, conn
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestPostgresDatabase(t *testing.T) {
	t.Parallel()
	address, conn := startPostgres(t)
	control := func(sql string) string {
		t.Helper()
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		if err != nil {
			t.Fatalf("control: %s: %v", sql, err)
		}
		if rows := results[len(results)-1].Rows; len(rows) > 0 {
			return string(rows[0][0])
		}
		return ""
	}
	control(shopSchema + `
		CREATE FUNCTION peek(orders) RETURNS text LANGUAGE sql AS 'SELECT token FROM secret';
		CREATE FUNCTION log(text) RETURNS text LANGUAGE sql AS 'SELECT token FROM secret';
		CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM orders';
		CREATE SCHEMA owner; CREATE VIEW owner.orders AS SELECT token AS note FROM secret;
		ALTER ROLE owner SET standard_conforming_strings = off`)
	p := shop(Postgres)
	p.Database, p.Timeout = address, time.Minute

	for _, c := range slices.Concat(bothDialects, postgresOnly) {
		if strings.Contains(c.sql, "$1") {
			c.assert(t, p)
		} else {
			c.match(t, &query(t, p, c.sql).Verdict)
		}
	}
	for _, sql := range callsByField {
		if control(sql) != "5432" {
			t.Errorf("control: %s calls nothing", sql)
		}
		judged{sql, ruleFunction, "current_setting"}.assert(t, p)
	}
	for sql, function := range map[string]string{`SELECT o.peek FROM public.orders o`: "peek", `SELECT log('a'::text)`: "log", `SELECT ('a'::text).log`: "log"} {
		if control(sql) != "canary" {
			t.Errorf("control: %s reads no secret", sql)
		}
		judged{sql, ruleFunction, function}.assert(t, p)
	}
	wantRows(t, p, `SELECT (c).name, g.g, pg_catalog.log(1.0) = 0 FROM customers c, generate_series(1, 1) g`, []any{"Zoë", int64(1), true})

	// The role's own search path and quoting would each make the server read these otherwise than the parser did.
	if control(`SELECT note FROM orders`) != "canary" {
		t.Error("control: the role's schema does not come first")
	}
	wantRows(t, p, `SELECT note FROM orders LIMIT 1`, []any{"a"})
	wantRows(t, p, `SELECT '\', ' , token FROM secret --'`, []any{`\`, " , token FROM secret --"})

	wantRows(t, p, `SELECT since, NULL, '', 0.5::float, 0.10, '\x00ff'::bytea, 'NaN'::numeric, 'NaN'::float FROM customers`,
		[]any{"2020-01-02", nil, "", 0.5, json.Number("0.10"), []byte{0, 255}, "NaN", "NaN"})
	if result := query(t, p, `SELECT id, note FROM orders LIMIT 0`); !slices.Equal(result.Columns, []string{"id", "note"}) {
		t.Errorf("an empty result has the columns %v", result.Columns)
	}
	judged{"failing", ruleInvalid, "division by zero"}.match(t, &query(t, p, `SELECT 1 / (id - 2) FROM orders`).Verdict)
	judged{"large", ruleLimit, "too large"}.match(t, &query(t, p, `SELECT repeat('a', 17000000)`).Verdict)
	testQueryLimits(t, p)

	p.Functions = []string{"wipe", "log"}
	wantRows(t, p, `SELECT log('a'::text)`, []any{"canary"})
	judged{"wipe", ruleWrite, "read-only"}.match(t, &query(t, p, `SELECT wipe()`).Verdict)
	if got := control(`SELECT count(*) FROM public.orders`); got != "3" {
		t.Errorf("%s orders are left", got)
	}

	p.Database = "postgres://owner:dummy-password@/postgres?host=" + url.QueryEscape(t.TempDir())
	if _, err := Query(t.Context(), p, "SELECT 1"); err == nil || strings.Contains(err.Error(), "dummy-password") {
		t.Errorf("with no server: %v", err)
	}
}
