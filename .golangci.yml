version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run one way: cmd → internal → consumer → store, client → grants.
    # In grants: decide → catalog, importing → grants.
    # In store: admin → report → action → store → internal/ledger → internal/pg.
    # internal/backoff imports nothing of the project, so any layer may use it.
    # Tests may reach further, for real servers and for the other end of a flow.
    depguard:
      rules:
        grants:
          files: ["${base-path}/grants/**", "!$test"]
          list-mode: lax
          allow: [github.com/grantworker/grantworker/grants]
          deny:
            - { pkg: github.com/grantworker/grantworker, desc: grants is the bottom layer }
            - { pkg: database/sql, desc: grants imports no driver }
            - { pkg: github.com/jackc, desc: grants imports no driver }
            - { pkg: github.com/nats-io, desc: grants imports no driver }
            - { pkg: github.com/redis, desc: grants imports no driver }
            - { pkg: github.com/bsm, desc: grants imports no driver }
        grants-words:
          files:
            - "${base-path}/grants/*.go"
            - "${base-path}/grants/catalog/**"
            - "${base-path}/grants/importing/**"
            - "!$test"
          list-mode: lax
          allow: [github.com/grantworker/grantworker/grants/fieldhint]
          deny:
            - { pkg: github.com/grantworker/grantworker/grants/, desc: grants/decide builds on these packages and they on grants alone }
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/nats-io/nats.go
            - github.com/grantworker/grantworker/client
            - github.com/grantworker/grantworker/grants$
            - github.com/grantworker/grantworker/internal/backoff
            - github.com/grantworker/grantworker/internal/wire
            - go.opentelemetry.io/otel$
            - go.opentelemetry.io/otel/attribute
            - go.opentelemetry.io/otel/codes
            - go.opentelemetry.io/otel/propagation
            - go.opentelemetry.io/otel/trace
        store:
          files: ["${base-path}/store/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/grantworker/grantworker/grants
            - github.com/grantworker/grantworker/internal/backoff
            - github.com/grantworker/grantworker/schema
            - github.com/grantworker/grantworker/store
          deny:
            - { pkg: github.com/grantworker/grantworker, desc: store builds only on grants and schema }
            - { pkg: github.com/nats-io, desc: JetStream belongs to consumer and client }
        settling:
          files: ["${base-path}/store/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/grantworker/grantworker/store/cache
            - github.com/grantworker/grantworker/store/internal
            - github.com/grantworker/grantworker/store/lock
          deny:
            - { pkg: github.com/grantworker/grantworker/store/, desc: the packages for other jobs build on store }
        store-internal:
          files: ["${base-path}/store/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/grantworker/grantworker/store/cache
            - github.com/grantworker/grantworker/store/internal
          deny:
            - { pkg: github.com/grantworker/grantworker/store, desc: store builds on its internal packages }
        below-admin:
          files:
            - "${base-path}/store/action/**"
            - "${base-path}/store/catalog/**"
            - "${base-path}/store/report/**"
            - "${base-path}/store/session/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/grantworker/grantworker/store/admin, desc: operators' actions build on the rest of store }
        report:
          files: ["${base-path}/store/report/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/grantworker/grantworker/store/catalog, desc: store/report only reads }
            - { pkg: github.com/grantworker/grantworker/store/session, desc: store/report only reads }
        usable-alone:
          files:
            - "${base-path}/store/cache/**"
            - "${base-path}/store/lock/**"
            - "${base-path}/store/ratelimit/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/grantworker/grantworker/internal/backoff
            - github.com/grantworker/grantworker/store/internal/breaker
          deny:
            - { pkg: github.com/grantworker/grantworker, desc: this package must be usable without the rest }
        schema:
          files: ["${base-path}/schema/**", "!$test"]
          list-mode: lax
          allow: [github.com/grantworker/grantworker/grants$]
          deny:
            - { pkg: github.com/grantworker/grantworker, desc: schema holds only the migrations }
        consumer:
          files: ["${base-path}/consumer/**", "!$test"]
          list-mode: lax
          allow: [github.com/grantworker/grantworker/internal/backoff, github.com/grantworker/grantworker/internal/wire]
          deny:
            - { pkg: github.com/grantworker/grantworker/internal, desc: "internal imports consumer, never the reverse" }
        servers:
          files: ["${base-path}/internal/rigs/servers/**"]
          list-mode: lax
          allow: [github.com/grantworker/grantworker/internal/rigs/servers]
          deny:
            - { pkg: github.com/grantworker/grantworker, desc: any package's tests must be able to import servers }
        json:
          # The benchmark's peers use what their own users would.
          files: [$all, "!${base-path}/bench/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: encoding/json$, desc: use encoding/json/v2 }
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    staticcheck:
      # Errors may begin with a name, such as Postgres; QF checks are matters of taste.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF*]
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: _test\.go, linters: [unparam] }
      - { path: (^|/)(internal|cmd|bench|examples)/, linters: [revive], text: "^exported:" }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/grantworker/grantworker]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  build-tags: [containers]
  relative-path-mode: cfg
