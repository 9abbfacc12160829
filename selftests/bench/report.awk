# SPDX-License-Identifier: GPL-2.0
# Reads targets.tsv, then figures.tsv, and prints the table, the other figures and the ratios.

BEGIN { FS = "\t" }

/^#/ { next }

NR == FNR {
	targets[++target_count] = $0
	next
}

{
	key = $1 "/" $2 "/" $3 "/" $4
	if (!(key in figure))
		keys[++key_count] = key
	figure[key] = $5
	figure["2*" key] = 2 * $5
	if ($2 ~ /^(latency|rate|bandwidth)$/ && !($1 in known))
		contenders[known[$1] = ++contender_count] = $1
}

function cell(key, unit) {
	if (!(key in figure))
		return "-"
	shown[key] = 1
	return sprintf("%.1f", figure[key] / unit)
}

function print_table(    row, i, name) {
	row = "%-20s %9s %9s %9s %14s %12s\n"
	printf "\n%-20s %29s %14s %12s\n", "", "64 B half round trip, us", "64 B", "64 KiB"
	printf row, "", "mean", "median", "99%", "k messages/s", "MB/s"
	for (i = 1; i <= contender_count; i++) {
		name = contenders[i]
		printf row, name, cell(name "/latency/64/mean_ns", 1e3),
		       cell(name "/latency/64/median_ns", 1e3), cell(name "/latency/64/p99_ns", 1e3),
		       cell(name "/rate/64/messages_per_s", 1e3),
		       cell(name "/bandwidth/65536/bytes_per_s", 1e6)
	}
}

function print_others(    i, part, group, last) {
	for (i = 1; i <= key_count; i++) {
		if (keys[i] in shown)
			continue
		split(keys[i], part, "/")
		group = part[1] " " part[2] (part[3] ? ", " part[3] " B" : "")
		if (group != last)
			printf "\n%-38s", group
		last = group
		printf " %s %" (figure[keys[i]] < 100 ? ".3g" : ".0f"), part[4], figure[keys[i]]
	}
	if (last)
		print ""
}

function holds(value, bound,    part) {
	split(bound, part, " ")
	if (value == part[2])
		return part[1] ~ /=/
	return part[1] ~ /</ ? value < part[2] + 0 : value > part[2] + 0
}

function print_ratios(    i, target, ratio) {
	print ""
	figure["-"] = 1
	for (i = 1; i <= target_count; i++) {
		split(targets[i], target, "\t")
		if (!(target[3] in figure) || !(target[4] in figure))
			continue
		ratio = figure[target[3]] / figure[target[4]]
		printf "%-42s %9.3f", target[1], ratio
		if (target[2] == "any" || target[2] == kernel)
			printf "   target %-8s %s", target[5], holds(ratio, target[5]) ? "met" : "MISSED"
		print ""
	}
}

END {
	print_table()
	print_others()
	print_ratios()
}
