package cli

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"
)

func TestPredictAnswersEachLineAsItArrives(t *testing.T) {
	const table, sparse = "x,town,y\n1,a,low\n2,b,low\n8,a,high\n9,b,high\n1,b,low\n9,a,high\n", "-1 1:1 2:1\n-1 1:2\n1 1:8\n1 1:9 2:1\n"
	for name, c := range map[string]struct {
		training string
		flags    []string
		talk     []string // what is written, and the lines that answer it
	}{
		"header alone":   {table, nil, []string{"x,town\n", "prediction\n", "1,a\n", "low\n", "9,b\n1,", "high\n", "b\n", "low\n"}},
		"header to row":  {table, []string{"--id", "n"}, []string{"\ufeffn;x;town\r\n7;8,5;a\r\n", "n,prediction\n7,high\n", "\"a\nb\";1,5;b\r\n", "\"a\nb\",low\n"}},
		"late first row": {table, nil, []string{"x;town\n", "", "1.5;a\n", "prediction\nlow\n"}},
		"dates and gaps": {"x,when,y\n1,2024-01-01,low\n,2024-01-02,low\n2,2024-01-09,low\n8,2024-01-03,high\n9,2024-01-02,high\n9,,high\n", nil,
			[]string{"x,when\n", "prediction\n", "9,\n", "high\n", "1,2024-01-04\n", "low\n"}},
		"empty cells": {table, []string{"--missing", "drop"}, []string{"x,town\n1,a\n", "prediction\nlow\n", ",\n", "\"\"\n", ",b\n", "\"\"\n", "9,a\n", "high\n"}},
		"encoded":     {table, []string{"--encoding", "latin1"}, []string{"x,town,\xe9\n1,a,\xe9\n", "prediction\nlow\n", "9,a,\xe9\n", "high\n"}},
		"no header":   {"1,0,0\n2,1,0\n8,0,1\n9,1,1\n", nil, []string{"9,0\n", "prediction\n1\n", "1,1\n", "0\n"}},
		"sparse":      {sparse, nil, []string{"0 1:9\n", "prediction\n1\n", "0 1:1\n", "-1\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saved, notes, code := runMercer(t, c.training, "train", "-", "-o", "-", "--kernel", "linear", "--method", "svc", "--missing", "fill")
			if code != 0 {
				t.Fatal(notes)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			stdin, questions := io.Pipe()
			answers, stdout := io.Pipe()
			var stderr strings.Builder
			ended, args := make(chan int, 1), append([]string{"predict", fileOf(t, saved), "-"}, c.flags...)
			go func() {
				ended <- (&app{stdin: stdin, stdout: stdout, stderr: &stderr}).run(ctx, args)
				stdin.Close()
				stdout.Close()
			}()
			lines := bufio.NewReader(answers)
			for i := 0; i < len(c.talk); i += 2 {
				_, _ = io.WriteString(questions, c.talk[i])
				if c.talk[i+1] == "" {
					time.Sleep(300 * time.Millisecond)
				}
				got := make([]byte, len(c.talk[i+1]))
				if _, err := io.ReadFull(lines, got); err != nil {
					t.Fatalf("%q is not answered: %s", c.talk[i], &stderr)
				} else if string(got) != c.talk[i+1] {
					t.Fatalf("%q is answered with %q", c.talk[i], got)
				}
			}
			questions.Close()
			if rest, _ := io.ReadAll(lines); len(rest) > 0 || <-ended != 0 {
				t.Errorf("it ends with %q and %s", rest, &stderr)
			}
		})
	}
}
