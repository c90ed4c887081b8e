version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (^|/)(cmd|bench|gen)/|_test\.go$
        linters: [forbidigo]
      # Text for a terminal is buffered, and a fault is reported when it is flushed.
      - source: fmt\.Fprint
        linters: [errcheck]
  settings:
    staticcheck:
      checks: [all, -QF*] # Quick fixes would undo comparisons that are written to fail on NaN.
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Exit|log\..*)$
          msg: the library never prints or exits
      analyze-types: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
    depguard:
      # The import order, from the command line down to the foundations: no layer may import one
      # that is listed before it. Each rule's anchor names the layer just before. Tests are exempt.
      rules:
        plot:
          files: ["${config-path}/internal/command/plot/**", "!$test"]
          deny: [&cli {pkg: github.com/mercer-kernels/mercer/internal/command/cli, desc: wrong import order}]
        tune:
          files: ["${config-path}/tune/**", "!$test"]
          deny: [&plot {pkg: github.com/mercer-kernels/mercer/internal/command/plot, desc: wrong import order},
            *cli]
        svm:
          files: ["${config-path}/svm/**", "${config-path}/ridge/**", "${config-path}/gp/**", "${config-path}/kpca/**", "!$test"]
          deny: [&tune {pkg: github.com/mercer-kernels/mercer/tune, desc: wrong import order},
            *plot, *cli]
        prepare:
          files: ["${config-path}/internal/fit/prepare/**", "!$test"]
          deny: [&svm {pkg: github.com/mercer-kernels/mercer/svm, desc: wrong import order},
            &ridge {pkg: github.com/mercer-kernels/mercer/ridge, desc: wrong import order},
            &gp {pkg: github.com/mercer-kernels/mercer/gp, desc: wrong import order},
            &kpca {pkg: github.com/mercer-kernels/mercer/kpca, desc: wrong import order},
            *tune, *plot, *cli]
        model:
          files: ["${config-path}/model/**", "!$test"]
          deny: [&prepare {pkg: github.com/mercer-kernels/mercer/internal/fit/prepare, desc: wrong import order},
            *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        folds:
          files: ["${config-path}/internal/fit/folds/**", "!$test"]
          deny: [&model {pkg: github.com/mercer-kernels/mercer/model, desc: wrong import order},
            *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        solve:
          files: ["${config-path}/internal/fit/solve/**", "!$test"]
          deny: [&folds {pkg: github.com/mercer-kernels/mercer/internal/fit/folds, desc: wrong import order},
            *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        basis:
          files: ["${config-path}/basis/**", "!$test"]
          deny: [&solve {pkg: github.com/mercer-kernels/mercer/internal/fit/solve, desc: wrong import order},
            *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        check:
          files: ["${config-path}/check/**", "${config-path}/features/**", "!$test"]
          deny: [&basis {pkg: github.com/mercer-kernels/mercer/basis, desc: wrong import order},
            *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        gram:
          files: ["${config-path}/gram/**", "!$test"]
          deny: [&check {pkg: github.com/mercer-kernels/mercer/check, desc: wrong import order},
            &features {pkg: github.com/mercer-kernels/mercer/features, desc: wrong import order},
            *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        spectrum:
          files: ["${config-path}/spectrum/**", "!$test"]
          deny: [&gram {pkg: github.com/mercer-kernels/mercer/gram, desc: wrong import order},
            *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        data:
          files: ["${config-path}/data/**", "!$test"]
          deny: [&spectrum {pkg: github.com/mercer-kernels/mercer/spectrum, desc: wrong import order},
            *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        kernel:
          files: ["${config-path}/kernel/**", "!$test"]
          deny: [&data {pkg: github.com/mercer-kernels/mercer/data, desc: wrong import order},
            *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        zonal:
          files: ["${config-path}/internal/formula/zonal/**", "!$test"]
          deny: [&kernel {pkg: github.com/mercer-kernels/mercer/kernel, desc: wrong import order},
            *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        expr:
          files: ["${config-path}/internal/formula/expr/**", "!$test"]
          deny: [&zonal {pkg: github.com/mercer-kernels/mercer/internal/formula/zonal, desc: wrong import order},
            *kernel, *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        linalg:
          files: ["${config-path}/internal/numeric/linalg/**", "!$test"]
          deny: [&expr {pkg: github.com/mercer-kernels/mercer/internal/formula/expr, desc: wrong import order},
            *zonal, *kernel, *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        simd:
          files: ["${config-path}/internal/numeric/simd/**", "!$test"]
          deny: [&linalg {pkg: github.com/mercer-kernels/mercer/internal/numeric/linalg, desc: wrong import order},
            *expr, *zonal, *kernel, *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        ball:
          files: ["${config-path}/internal/numeric/ball/**", "!$test"]
          deny: [&simd {pkg: github.com/mercer-kernels/mercer/internal/numeric/simd, desc: wrong import order},
            *linalg, *expr, *zonal, *kernel, *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        atomicfile:
          files: ["${config-path}/internal/storage/atomicfile/**", "!$test"]
          deny: [&ball {pkg: github.com/mercer-kernels/mercer/internal/numeric/ball, desc: wrong import order},
            *simd, *linalg, *expr, *zonal, *kernel, *data, *spectrum, *gram, *check, *features, *basis, *solve, *folds, *model, *prepare, *svm, *ridge, *gp, *kpca, *tune, *plot, *cli]
        light:
          files: ["${config-path}/model/**", "${config-path}/gram/**", "${config-path}/data/*.go", "!$test"]
          deny:
            - {pkg: github.com/mercer-kernels/mercer/data/file, desc: a program that only predicts links no file readers}
            - {pkg: github.com/mercer-kernels/mercer/data/parquet, desc: a program that only predicts links no file readers}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
