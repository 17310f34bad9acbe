version: "2"
linters:
  enable: [errorlint, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    gocritic:
      disabled-checks:
        - dupSubExpr # it fires on the code that cgo generates
        - exitAfterDefer # examples end with log.Fatal
    errcheck:
      # These writers keep their first error, which Flush returns.
      exclude-functions:
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
  exclusions:
    presets: [std-error-handling]
    rules:
      # These hold tables, with a row to a line.
      - path: (cudasrc/catalog|cudasrc/properties|_test)\.go$
        linters: [lll]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
