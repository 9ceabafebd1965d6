// Command typecheck checks the module's source for other systems: typecheck OS/ARCH...
//
// It reads dependencies from source. `go build` and `go vet` would compile them for each system, which takes minutes.
package main

import (
	"log"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	debug.SetGCPercent(400) // nearly all that is allocated stays in use
	for _, target := range os.Args[1:] {
		system, arch, _ := strings.Cut(target, "/")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedImports | packages.NeedDeps,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"),
		}, "./...")
		if err != nil {
			log.Fatalf("%s: %v", target, err)
		}
		if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
			log.Fatalf("the module does not compile for %s", target)
		}
	}
}
