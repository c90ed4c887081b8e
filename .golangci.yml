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
      # The layers of docs/architecture.md, from the bottom up. Each may import from its own and those
      # before it, and nothing else of this module. Tests are exempt.
      rules:
        foundation:
          files: ["${config-path}/internal/numeric/**", "${config-path}/internal/storage/**", "${config-path}/internal/text/**",
            "${config-path}/internal/resource/**", "${config-path}/resource/**", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/mercer-kernels/mercer, desc: it lies in a higher layer or in none}]
          allow: [&numeric github.com/mercer-kernels/mercer/internal/numeric,
            &storage github.com/mercer-kernels/mercer/internal/storage,
            &text github.com/mercer-kernels/mercer/internal/text, &resource github.com/mercer-kernels/mercer/internal/resource]
        formula:
          files: ["${config-path}/internal/formula/expr/**", "${config-path}/internal/formula/effort/**",
            "${config-path}/internal/formula/series/**", "${config-path}/internal/formula/vector/**",
            "${config-path}/internal/formula/zonal/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, &formula-expr github.com/mercer-kernels/mercer/internal/formula/expr,
            &formula-effort github.com/mercer-kernels/mercer/internal/formula/effort,
            &formula-series github.com/mercer-kernels/mercer/internal/formula/series,
            &formula-vector github.com/mercer-kernels/mercer/internal/formula/vector,
            &formula-zonal github.com/mercer-kernels/mercer/internal/formula/zonal]
        data:
          files: ["${config-path}/data/**", "${config-path}/internal/dataset/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, &data github.com/mercer-kernels/mercer/data, &dataset github.com/mercer-kernels/mercer/internal/dataset]
        language:
          files: ["${config-path}/internal/formula/selection/**", "${config-path}/internal/formula/lang/**",
            "${config-path}/kernel/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, &formula-selection github.com/mercer-kernels/mercer/internal/formula/selection,
            &formula-lang github.com/mercer-kernels/mercer/internal/formula/lang,
            &kernel github.com/mercer-kernels/mercer/kernel]
        engine:
          files: ["${config-path}/internal/fit/gram/**", "${config-path}/internal/fit/kernelmatrix/**",
            "${config-path}/internal/fit/neighbours/**", "${config-path}/gram/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel,
            &fit-gram github.com/mercer-kernels/mercer/internal/fit/gram,
            &fit-kernelmatrix github.com/mercer-kernels/mercer/internal/fit/kernelmatrix,
            &fit-neighbours github.com/mercer-kernels/mercer/internal/fit/neighbours,
            &gram github.com/mercer-kernels/mercer/gram]
        analysis:
          files: ["${config-path}/spectrum/**", "${config-path}/features/**", "${config-path}/check/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, &spectrum github.com/mercer-kernels/mercer/spectrum,
            &features github.com/mercer-kernels/mercer/features, &check github.com/mercer-kernels/mercer/check]
        solvers:
          files: ["${config-path}/internal/fit/functions/**", "${config-path}/internal/fit/solve/**",
            "${config-path}/internal/fit/folds/**", "${config-path}/internal/fit/robust/**",
            "${config-path}/internal/fit/classweight/**", "${config-path}/internal/fit/scoring/**", "${config-path}/basis/**",
            "${config-path}/metrics/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check,
            &fit-functions github.com/mercer-kernels/mercer/internal/fit/functions,
            &fit-solve github.com/mercer-kernels/mercer/internal/fit/solve,
            &fit-folds github.com/mercer-kernels/mercer/internal/fit/folds,
            &fit-robust github.com/mercer-kernels/mercer/internal/fit/robust,
            &fit-classweight github.com/mercer-kernels/mercer/internal/fit/classweight,
            &fit-scoring github.com/mercer-kernels/mercer/internal/fit/scoring,
            &basis github.com/mercer-kernels/mercer/basis, &metrics github.com/mercer-kernels/mercer/metrics]
        model:
          files: ["${config-path}/internal/fit/fitted/**", "${config-path}/model/**", "${config-path}/explain/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check, *fit-functions, *fit-solve, *fit-folds, *fit-robust,
            *fit-classweight, *fit-scoring, *basis, *metrics, &fit-fitted github.com/mercer-kernels/mercer/internal/fit/fitted,
            &model github.com/mercer-kernels/mercer/model, &explain github.com/mercer-kernels/mercer/explain]
        fitting:
          files: ["${config-path}/internal/fit/prepare/**", "${config-path}/internal/fit/calibrate/**",
            "${config-path}/internal/fit/marginal/**", "${config-path}/internal/fit/machines/**",
            "${config-path}/internal/fit/fittest/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check, *fit-functions, *fit-solve, *fit-folds, *fit-robust,
            *fit-classweight, *fit-scoring, *basis, *metrics, *fit-fitted, *model, *explain,
            &fit-prepare github.com/mercer-kernels/mercer/internal/fit/prepare,
            &fit-calibrate github.com/mercer-kernels/mercer/internal/fit/calibrate,
            &fit-marginal github.com/mercer-kernels/mercer/internal/fit/marginal,
            &fit-machines github.com/mercer-kernels/mercer/internal/fit/machines,
            &fit-fittest github.com/mercer-kernels/mercer/internal/fit/fittest]
        learners:
          files: ["${config-path}/svm/**", "${config-path}/ridge/**", "${config-path}/gp/**", "${config-path}/kpca/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check, *fit-functions, *fit-solve, *fit-folds, *fit-robust,
            *fit-classweight, *fit-scoring, *basis, *metrics, *fit-fitted, *model, *explain, *fit-prepare, *fit-calibrate, *fit-marginal,
            *fit-machines, *fit-fittest, &svm github.com/mercer-kernels/mercer/svm,
            &ridge github.com/mercer-kernels/mercer/ridge, &gp github.com/mercer-kernels/mercer/gp,
            &kpca github.com/mercer-kernels/mercer/kpca]
        search:
          files: ["${config-path}/auto/**", "${config-path}/tune/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check, *fit-functions, *fit-solve, *fit-folds, *fit-robust,
            *fit-classweight, *fit-scoring, *basis, *metrics, *fit-fitted, *model, *explain, *fit-prepare, *fit-calibrate, *fit-marginal,
            *fit-machines, *fit-fittest, *svm, *ridge, *gp, *kpca, &auto github.com/mercer-kernels/mercer/auto,
            &tune github.com/mercer-kernels/mercer/tune]
        root:
          files: ["${config-path}/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*numeric, *storage, *text, *resource, *formula-expr, *formula-effort, *formula-series, *formula-vector,
            *formula-zonal, *data, *dataset, *formula-selection, *formula-lang, *kernel, *fit-gram, *fit-kernelmatrix,
            *fit-neighbours, *gram, *spectrum, *features, *check, *fit-functions, *fit-solve, *fit-folds, *fit-robust,
            *fit-classweight, *fit-scoring, *basis, *metrics, *fit-fitted, *model, *explain, *fit-prepare, *fit-calibrate, *fit-marginal,
            *fit-machines, *fit-fittest, *svm, *ridge, *gp, *kpca, *auto, *tune]
        unplaced: # A new package needs a layer before it can import any other.
          files: ["$all", "!$test", "!${config-path}/internal/numeric/**", "!${config-path}/internal/storage/**",
            "!${config-path}/internal/text/**", "!${config-path}/resource/**", "!${config-path}/internal/formula/expr/**",
            "!${config-path}/internal/formula/effort/**", "!${config-path}/internal/formula/series/**",
            "!${config-path}/internal/formula/vector/**", "!${config-path}/internal/formula/zonal/**",
            "!${config-path}/data/**", "!${config-path}/internal/formula/selection/**",
            "!${config-path}/internal/formula/lang/**", "!${config-path}/kernel/**",
            "!${config-path}/internal/fit/gram/**", "!${config-path}/internal/fit/kernelmatrix/**",
            "!${config-path}/internal/fit/neighbours/**", "!${config-path}/gram/**", "!${config-path}/spectrum/**",
            "!${config-path}/features/**", "!${config-path}/check/**", "!${config-path}/internal/fit/functions/**",
            "!${config-path}/internal/fit/solve/**", "!${config-path}/internal/fit/folds/**",
            "!${config-path}/internal/fit/robust/**", "!${config-path}/internal/fit/classweight/**",
            "!${config-path}/basis/**", "!${config-path}/metrics/**", "!${config-path}/internal/fit/fitted/**",
            "!${config-path}/model/**", "!${config-path}/explain/**", "!${config-path}/internal/fit/prepare/**",
            "!${config-path}/internal/fit/calibrate/**", "!${config-path}/internal/fit/marginal/**",
            "!${config-path}/internal/fit/machines/**", "!${config-path}/internal/fit/fittest/**",
            "!${config-path}/svm/**", "!${config-path}/ridge/**", "!${config-path}/gp/**", "!${config-path}/kpca/**",
            "!${config-path}/auto/**", "!${config-path}/tune/**", "!${config-path}/*.go",
            "!${config-path}/internal/command/**", "!${config-path}/cmd/**", "!${config-path}/beam/**",
            "!${config-path}/bench/**", "!${config-path}/internal/resource/**", "!${config-path}/internal/dataset/**",
            "!${config-path}/internal/fit/scoring/**"]
          deny: *module
        light:
          files: ["${config-path}/model/*.go", "${config-path}/internal/fit/**", "${config-path}/data/*.go",
            "${config-path}/internal/dataset/**", "!$test"]
          deny:
            - {pkg: github.com/mercer-kernels/mercer/data/file, desc: a program that only predicts links no file readers}
            - {pkg: github.com/mercer-kernels/mercer/data/parquet, desc: a program that only predicts links no file readers}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
