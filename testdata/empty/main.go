// Command empty links the libraries that gpusql does and runs none of its code, for benchmarks.
package main

import (
	_ "github.com/NVIDIA/go-nvml/pkg/nvml"
	_ "github.com/chzyer/readline"
	_ "github.com/mattn/go-runewidth"
	_ "github.com/mattn/go-sqlite3"
	_ "github.com/spf13/cobra"
)

func main() {}
