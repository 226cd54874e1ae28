version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    modernize:
      disable: [stringsbuilder] # += reads better, where a loop joins a few words
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
    rules:
      # It cannot see that a generic type's methods are called through a generic interface.
      - path: internal/table/index\.go
        linters: [unused]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/muster/muster]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
