version: "2"
run:
  build-tags: [e2e, captures]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, forbidigo, gocritic, misspell, nilerr, revive, testifylint, unconvert, unparam, usestdlibvars]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.\w+\.Skip(f|Now)?$
          msg: use testkit.Need, which fails in CI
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
