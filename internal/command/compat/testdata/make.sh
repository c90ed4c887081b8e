#!/bin/sh
# Fills made/ with what LIBSVM's own programs write for each line of cases.txt: KIND NAME DATA OPTIONS.
# Run it in this folder. The files here come from LIBSVM 3.37, as built by conda-forge for Linux.
set -eu
while read -r kind name data options; do
	train=data/$data.train test=data/$data.test made=made/$name
	case $kind in
	train)
		svm-train $options "$train" "$made.model" >"$made.log"
		svm-predict "$test" "$made.model" "$made.out" >"$made.said"
		case $options in *"-b 1"*) svm-predict -b 1 "$test" "$made.model" "$made.b.out" >"$made.b.said" ;; esac
		;;
	validate) svm-train -q $options "$train" >"$made.log" ;;
	scale)
		svm-scale $options -s "$made.range" "$train" >"$made.train"
		svm-scale -r "$made.range" "$test" >"$made.test"
		;;
	esac
done <cases.txt
