package shell_test

import (
	"context"
	"log"

	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/shell"
)

func Example() {
	source, err := schema.Demo("h200")
	if err != nil {
		log.Fatal(err)
	}
	s, err := shell.New(shell.Config{Source: source, Format: "jsonl"})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	if err := s.Run(context.Background(), shell.Script{Text: "SELECT name FROM gpus"}); err != nil {
		log.Fatal(err)
	}
	// Output: {"name":"NVIDIA H200"}
}
