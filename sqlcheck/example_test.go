package sqlcheck_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cordon/cordon/sqlcheck"
)

func ExampleCheck() {
	policy := sqlcheck.Policy{Dialect: sqlcheck.SQLite, Tables: []string{"orders"}}
	verdict, err := sqlcheck.Check(context.Background(), policy, "WITH orders AS (SELECT * FROM salaries) SELECT * FROM orders")
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range verdict.Findings {
		fmt.Printf("%s; %s\n", finding.Message, finding.Fix)
	}
	// Output: table salaries is not in the allowlist; read only orders
}
