# For every module. The Makefile pins the linter's version.
version: "2"

run:
  build-tags: [soak, upgrade]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - testableexamples
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        queue:
          files: ["**/queue/*.go", "!$test"]
          deny:
            - { pkg: k8s.io/api/, desc: the queue knows no API types }
            - { pkg: k8s.io/client-go/rest, desc: the queue talks to no server }
            - { pkg: github.com/reconq/reconq/informer, desc: the queue is usable alone }
        handler:
          files: ["**/handler/*.go", "!$test"]
          deny:
            - { pkg: github.com/reconq/reconq/informer, desc: handlers also serve client-go's informers }
        informer:
          files: ["**/informer/*.go", "!**/e2e/**", "!$test"]
          deny:
            - { pkg: github.com/reconq/reconq/queue, desc: informers are usable alone }
            - { pkg: github.com/reconq/reconq/internal/listwatch, desc: only the cache lists and watches }
            - { pkg: github.com/reconq/reconq/internal/mergepatch, desc: only the engines of writes and children make patches }
        bridge:
          files: ["**/informer/bridge/*.go"]
          deny:
            - { pkg: github.com/reconq/reconq/internal, desc: the bridge is versioned apart and so uses the public API alone }
        # Each of the rest may import only the packages of ours that docs/architecture.md draws.
        cache:
          files: ["**/internal/cache/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow:
            - github.com/reconq/reconq/internal/api$
            - github.com/reconq/reconq/internal/event
            - github.com/reconq/reconq/internal/flat
            - github.com/reconq/reconq/internal/listwatch
            - github.com/reconq/reconq/internal/pack
            - github.com/reconq/reconq/internal/ratelog
            - github.com/reconq/reconq/internal/run
            - github.com/reconq/reconq/internal/shrink
            - github.com/reconq/reconq/internal/store
        children:
          files: ["**/internal/children/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow:
            - github.com/reconq/reconq/internal/api$
            - github.com/reconq/reconq/internal/cache
            - github.com/reconq/reconq/internal/mergepatch
            - github.com/reconq/reconq/internal/flat
            - github.com/reconq/reconq/internal/run
            - github.com/reconq/reconq/internal/store
            - github.com/reconq/reconq/internal/write
        write:
          files: ["**/internal/write/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow:
            - github.com/reconq/reconq/internal/api$
            - github.com/reconq/reconq/internal/cache
            - github.com/reconq/reconq/internal/mergepatch
            - github.com/reconq/reconq/internal/flat
            - github.com/reconq/reconq/internal/run
            - github.com/reconq/reconq/internal/store
        listwatch:
          files: ["**/internal/listwatch/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/api$, github.com/reconq/reconq/internal/probe, github.com/reconq/reconq/internal/store]
        store:
          files: ["**/internal/store/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/event, github.com/reconq/reconq/internal/shrink]
        run:
          files: ["**/internal/run/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/probe]
        api:
          files: ["**/internal/api/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/flat, github.com/reconq/reconq/internal/mergepatch, github.com/reconq/reconq/internal/meter, github.com/reconq/reconq/internal/run]
        shadow:
          files: ["**/internal/shadow/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/api$, github.com/reconq/reconq/internal/mergepatch, github.com/reconq/reconq/internal/run]
        event:
          files: ["**/internal/event/*.go", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
          allow: [github.com/reconq/reconq/internal/run]
        leaves:
          files: ["**/internal/{flat,mergepatch,meter,pack,probe,randomedit,ratelog,shrink}/*.go", "!$test"]
          deny: [{ pkg: github.com/reconq/reconq, desc: see docs/architecture.md }]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: unused-parameter
          disabled: true # a callback's parameter names say what it is given
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/reconq/reconq]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
