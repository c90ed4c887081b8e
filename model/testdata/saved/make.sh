#!/bin/sh
# Adds the models that are missing from this folder, each with its predictions for the new rows.
# A model that is here was saved by an earlier release, and is never made again.
set -eu
cd "$(dirname "$0")"

# save NAME DATA 'PREDICT FLAGS' TRAIN FLAGS...
save() {
  name=$1 data=$2 asked=$3
  shift 3
  [ ! -e "$name.model" ] || return 0
  [ "$data" = sparse ] || set -- --missing mean "$@"
  mercer train "train.$data" -o "$name.model" "$@"
  mercer predict "$name.model" "new.$data" -o "$name.$data.csv" $asked
}

classes='--target kind --ignore amount'
save v1-svc table --decision $classes --latlon lat,lon
save v1-svc-probability table '--decision --probability' $classes --probability --scale minmax
save v1-nu-svc sparse --decision --method nu-svc --kernel 'ntk(depth=2)' --scale unit
save v1-svc-linear sparse --decision --kernel linear
save v1-one-class table '--decision --probability' --method one-class --probability --ignore kind
save v1-svr table '' --method svr --kernel 'matern(nu=2.5) + 0.1*poly' --probability
save v1-nu-svr table '' --method nu-svr --kernel laplace --scale none
save v1-ridge table '' --method ridge --lambda 0.1
save v1-ridge-classes table --decision $classes --method ridge --basis 10
save v1-ridge-targets table '' --method ridge --targets lat,amount
save v1-ridge-monomials table '' --method ridge --kernel '(1 + t)^2' --ignore colour,kind
save v1-ridge-harmonics table '' --method ridge --kernel 'exp(t)' --latlon lat,lon --ignore size,colour,kind --basis 9 --select eigenfunctions
save v1-gp table '--std --interval 0.95' --method gp --scale learn
save v1-gp-basis table '--std --interval 0.95' --method gp --basis 12 --noise 0.01
save v1-pca sparse '' --method pca --components 3
save v2-ridge-intervals table '--interval 0.95' --method ridge --lambda 0.1
save v2-ridge-probability table '--decision --probability' $classes --method ridge --probability
save v2-ridge-selections table '' --method ridge --lambda 0.1 --latlon lat,lon \
  --kernel 'matern(nu=0.8)[lat, lon]*same[kind] + exp(-manhattan[warp(size)/2, ...]) + periodic(period=3)[size]'
save v2-svc-selections sparse --decision --kernel 'rbf[1:4]*exp(-manhattan[...])'
save v2-gp-neighbours table '--std --interval 0.95' --method gp --kernel laplace --select neighbours --basis 8 --trend size
save v2-gp-trend table '--std --interval 0.95' --method gp --trend size
save v2-gp-classes table '--decision --probability' $classes --method gp
save v2-auto table '--interval 0.95'
save v2-auto-classes table '--decision --probability' $classes
