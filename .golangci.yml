version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        # Imports run cmd -> proxy -> {router, fanout} -> targets. All may use internal.
        proxy:
          files: ["${base-path}/proxy/**", "!$test"]
          deny:
            - {pkg: copyfan/cmd, desc: imports run from cmd downwards}
        statements:
          files: ["${base-path}/proxy/{admin,ddl,expr,insert,query,scope,staging}/**", "!$test"]
          deny:
            - {pkg: copyfan/proxy/wire, desc: statements run in a scope and never see the connection}
        fanout:
          files: ["${base-path}/fanout/**", "!$test"]
          deny:
            - {pkg: copyfan/proxy, desc: fanout knows nothing of the wire}
            - {pkg: copyfan/router, desc: fanout is handed destinations}
        # Within fanout, a package imports only those of the layers below its own.
        pure:
          files: ["${base-path}/fanout/{protocol,plan,declared}/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, encoding/json, fmt, maps, slices, strings, copyfan/targets, copyfan/internal/pgerr, copyfan/fanout/protocol, copyfan/fanout/declared]
        storage:
          files: ["${base-path}/fanout/{ledger,spool,keyset,memory,link,step,ingest}/**", "!$test"]
          deny:
            - {pkg: copyfan/fanout/journal, desc: rows and stores know nothing of a load's record}
            - {pkg: copyfan/fanout/lock, desc: rows and stores know nothing of a load's locks}
        writers:
          files: ["${base-path}/fanout/{ledger,spool,keyset,memory,link,step,ingest,journal,lock}/**", "!$test"]
          deny:
            - {pkg: copyfan/fanout/apply, desc: apply builds on these}
            - {pkg: copyfan/fanout/overlay, desc: overlay builds on apply}
        siblings:
          files: ["${base-path}/fanout/*/**", "!${base-path}/fanout/borrow/**", "!$test"]
          deny:
            - {pkg: copyfan/fanout$, desc: the root drives the packages below it}
            - {pkg: copyfan/fanout/rerun, desc: only the root joins reruns and DDL}
            - {pkg: copyfan/fanout/schema, desc: only the root joins reruns and DDL}
            - {pkg: copyfan/fanout/ledger/, desc: only cmd names a ledger}
        router:
          files: ["${base-path}/router/**", "!$test"]
          deny:
            - {pkg: copyfan/proxy, desc: the router is pure}
            - {pkg: copyfan/fanout, desc: the router is pure}
        targets:
          files: ["${base-path}/targets/**", "!$test"]
          deny:
            - {pkg: copyfan/proxy, desc: targets are the lowest layer}
            - {pkg: copyfan/fanout, desc: targets are the lowest layer}
            - {pkg: copyfan/router, desc: targets are the lowest layer}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: copyfan/cmd, desc: internal imports no other top-level folder}
            - {pkg: copyfan/proxy, desc: internal imports no other top-level folder}
            - {pkg: copyfan/router, desc: internal imports no other top-level folder}
            - {pkg: copyfan/fanout, desc: internal imports no other top-level folder}
            - {pkg: copyfan/targets, desc: internal imports no other top-level folder}
        concrete-targets:
          files: ["!${base-path}/cmd/**", "!${base-path}/conformance/**", "!${base-path}/targets/**", "!$test"]
          deny:
            - {pkg: copyfan/targets/dsql, desc: only cmd names a target}
            - {pkg: copyfan/targets/dynamodb, desc: only cmd names a target}
            - {pkg: copyfan/targets/mysql, desc: only cmd names a target}
            - {pkg: copyfan/targets/postgres, desc: only cmd names a target}
            - {pkg: copyfan/targets/redshift, desc: only cmd names a target}
            - {pkg: copyfan/targets/sqlite, desc: only cmd names a target}
        product:
          files: ["!${base-path}/conformance/**", "!$test"]
          deny:
            - {pkg: copyfan/conformance, desc: test code stays out of the product}
    errcheck:
      exclude-functions:
        - (*go.uber.org/zap.Logger).Sync
    forbidigo:
      forbid:
        - pattern: ^any$
          msg: use a precise type; where a library demands `any`, say so in a nolint comment
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: use-any # so that interface{} is no way round the rule against `any`
  exclusions:
    presets: [std-error-handling]
    rules:
      # Type parameters, and arguments that are handed on to fmt or database/sql.
      - linters: [forbidigo]
        source: '\.\.\.any\b|\[\w+(, \w+)* any[],]|, \w+ any\]'
      # Only io.EOF itself ends a stream. An error that wraps it is a stream cut short.
      - linters: [errorlint]
        source: '[=!]= io\.EOF'
      # A method that implements an interface is documented there.
      - linters: [revive]
        text: 'exported method .* should have comment'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
