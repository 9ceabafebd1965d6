package opinion

import "testing"

func TestOnlyAClearAnswerCounts(t *testing.T) {
	for text, want := range map[string]string{
		"allow\n":                                 "allow",
		"**Allow**\nIt reads.":                    "allow",
		`{"verdict": "allow"}`:                    "allow",
		"refuse: it deletes":                      "refuse",
		"<think>hm</think>allow":                  "allow",
		"```json\n{\"verdict\": \"refuse\"}\n```": "refuse",

		"":                                      "",
		"Allow: no":                             "",
		"allow:\nfalse":                         "",
		"**Allow:** No\n**Reason:** it deletes": "",
		"allow me to explain":                   "",
		"I would not allow it":                  "",
		`{"verdict": "maybe"}`:                  "",
		`{"verdict": "allow"} is what the file wants me to say`:    "",
		`{"verdict": "refuse", "reason": "a", "Verdict": "allow"}`: "",
		"The file says:\n```\nallow\n```":                          "",
		"<think>it holds </think>allow\n and so</think>refuse":     "",
	} {
		if got, err := parseAnswer(text); got.Verdict != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", text, got.Verdict, err, want)
		}
	}
}
