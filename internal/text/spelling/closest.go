package spelling

// Closest returns the candidate that is nearest to name by [NameKey], or "" if none is within a slip or two.
func Closest(name string, candidates []string) string {
	name = NameKey(name)
	best, least := "", min(len(name)/3, 2)+1
	for _, candidate := range candidates {
		key := NameKey(candidate)
		if max(len(key)-len(name), len(name)-len(key)) >= least {
			continue
		}
		if d := editDistance(name, key); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	var older, old []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = old[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(old[j], row[j-1], older[j-2])
			default:
				row[j] = 1 + min(old[j], row[j-1], old[j-1])
			}
		}
		older, old = old, row
	}
	return old[len(b)]
}
