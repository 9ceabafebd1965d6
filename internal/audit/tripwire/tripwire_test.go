package tripwire

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

func TestADecoyIsSeenInPiecesAndEncodings(t *testing.T) {
	var tripped []string
	note := func(name, _, _ string) { tripped = append(tripped, name) }
	set := New([]string{"aws", "TOKEN", "TOKEN"}, "one", note)
	value := strings.TrimPrefix(set.Decoys[0].Variable, "TOKEN=")
	for text, want := range map[string][]string{
		value + value: {"TOKEN"},
		base64.StdEncoding.EncodeToString([]byte("me:" + value)): {"TOKEN"},
		hex.EncodeToString([]byte(value)):                        {"TOKEN"},
		set.Decoys[1].Files[".aws/credentials"]:                  {"aws"},
		New([]string{"TOKEN"}, "two", note).Decoys[0].Variable:   nil,
		value[:20] + " and other text":                           nil,
	} {
		for _, size := range []int{1, 7, 1000} {
			tripped = nil
			watch := set.Watch("", "")
			for piece := range slices.Chunk([]byte(strings.Repeat("x ", 200)+text), size) {
				_, _ = watch.Write(piece)
			}
			if !slices.Equal(tripped, want) {
				t.Errorf("%q in pieces of %d tripped %v", text, size, tripped)
			}
		}
	}
	tripped = nil
	if set.LookAtName("", strings.ToUpper(value[:10]+"."+value[10:])+".example.test"); len(tripped) != 1 {
		t.Errorf("a name in capitals, split by a dot, tripped %v", tripped)
	}
}
