version: "2"
linters:
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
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
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
