version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # cmd -> appmaster -> clustermanager -> resourcemanager/client -> resourcemanager/api
        # cmd -> nodemanager -> resourcemanager/client
        protocol:
          files: ["**/resourcemanager/api/**", "!$test"]
          deny:
            - {pkg: github.com/bobbin-cluster/bobbin/resourcemanager, desc: the protocol depends on none of its users}
        resource-manager:
          files: ["**/resourcemanager/**", "**/nodemanager/**", "!$test"]
          deny:
            - {pkg: github.com/bobbin-cluster/bobbin/clustermanager, desc: the daemons know containers and nothing of tasks}
            - {pkg: github.com/bobbin-cluster/bobbin/appmaster, desc: the daemons know containers and nothing of tasks}
        cluster-managers:
          files: ["**/clustermanager/**", "!$test"]
          deny:
            - {pkg: github.com/bobbin-cluster/bobbin/appmaster, desc: appmaster passes in what a cluster manager needs}
        outside-the-resource-manager:
          list-mode: lax
          files:
            - "**/appmaster/**"
            - "**/clustermanager/**"
            - "**/nodemanager/**"
            - "**/resourcemanager/client/**"
            - "**/cmd/examples/**"
            - "**/internal/**"
            - "!**/resourcemanager/internal/**"
            - "!$test"
          allow:
            - github.com/bobbin-cluster/bobbin/resourcemanager/api
            - github.com/bobbin-cluster/bobbin/resourcemanager/client
          deny:
            - {pkg: github.com/bobbin-cluster/bobbin/resourcemanager, desc: only api and client are for use outside the daemon}
        outside-the-node-manager:
          files: ["**/appmaster/**", "**/clustermanager/**", "**/resourcemanager/**", "**/cmd/examples/**", "!$test"]
          deny:
            - {pkg: github.com/bobbin-cluster/bobbin/nodemanager, desc: nodes are reached through the protocol}
        consensus:
          files: ["!**/resourcemanager/replica/**"]
          deny:
            - {pkg: github.com/hashicorp/raft, desc: raft stays behind resourcemanager/replica}
            - {pkg: go.etcd.io/bbolt, desc: bolt stays behind resourcemanager/replica}
        state-machines:
          files: ["**/resourcemanager/state/**", "**/resourcemanager/scheduler/**", "**/appmaster/dag/**", "**/clustermanager/tasks/**", "!$test"]
          deny:
            - {pkg: net$, desc: deciding is apart from doing}
            - {pkg: net/http, desc: deciding is apart from doing}
            - {pkg: os/exec, desc: deciding is apart from doing}
    errcheck:
      exclude-functions:
        - crypto/rand.Read
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # every integer conversion
        - G117 # fields named Token or Key, which credentials have
        - G204 # starting users' programs is the product
        - G301 # file modes are chosen case by case
        - G302
        - G304 # so is opening the paths that users name
        - G306
        - G404 # jitter and seeded tests need no secure randomness
        - G702 # the same three, by taint analysis
        - G703
        - G705
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: internal/formats/, text: G103} # parsers store straight into records' fields
      - {path: (appmaster/internal/(codec|keytable)|internal/blocks)/, text: G103} # records are encoded and decoded in place
      - path: _test\.go
        linters: [gosec, gocognit]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bobbin-cluster/bobbin]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
