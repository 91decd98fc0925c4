version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, revive, testifylint, unconvert, unparam, usestdlibvars]
  settings:
    testifylint:
      # Exact comparisons of attributes are meant, and a test may go on after a wrong error.
      disable: [float-compare, require-error]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/servingtrace/servingtrace]
