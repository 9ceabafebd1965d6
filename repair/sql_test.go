package repair

import (
	"encoding/json"
	"testing"
)

func TestColumnsOfOneNameAllReachTheOutput(t *testing.T) {
	var answer sqlAnswer
	if err := json.Unmarshal([]byte(`{"columns": ["id", "id", "id_2", "id"], "rows": [[1, 2, 3, 4]]}`), &answer); err != nil {
		t.Fatal(err)
	}
	if got, want := string(answer.objects()), `[{"id":1,"id_3":2,"id_2":3,"id_4":4}]`+"\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
