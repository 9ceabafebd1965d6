package code

import (
	"github.com/cordon/cordon/internal/check/code/library"
)

func (l Lang) library() *library.Library {
	switch l {
	case Python:
		return library.Python()
	case Go:
		return library.Go()
	}
	return library.JavaScript()
}

func (l Lang) known() bool { return l == Python || l == Go || l.isScript() }

// isScript reports whether the language is JavaScript or TypeScript, which import each other.
func (l Lang) isScript() bool { return l == JavaScript || l == TypeScript }
