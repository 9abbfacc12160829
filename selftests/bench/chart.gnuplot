# SPDX-License-Identifier: GPL-2.0
# usage: gnuplot -c chart.gnuplot SWEEP.tsv CHART.svg TITLE

contenders = "rdmaring rsockets smc verbs tcp"
names = "rdmaring rsockets SMC-R 'raw verbs' 'TCP (no rxe)'"
colours = "#d55e00 #0072b2 #009e73 #000000 #999999"
figures(i, quantity) = sprintf("< awk '$1 ~ /^%s/ && $4 == \"%s\"' '%s'", \
	word(contenders, i), quantity, ARG1)

set terminal svg size 960,420 font "sans-serif,13" background "white"
set output ARG2
set for [i = 1:5] linetype i linecolor rgb word(colours, i) linewidth (i == 1 ? 3 : 1.5) \
	pointtype 2 * i + 3 pointsize 0.5
set multiplot layout 1,2 title ARG3
set logscale xy
set grid linecolor rgb "#dddddd" dashtype solid
set xlabel "Message size"
set xrange [6:1400000]
set xtics ("8 B" 8, "64 B" 64, "512 B" 512, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576)

set ylabel "Half round trip, µs (lower is better)"
set key top left reverse Left
plot for [i = 1:5] figures(i, "mean_ns") using 3:($5 / 1e3) with linespoints title word(names, i)

set ylabel "MB/s (higher is better)"
unset key
plot for [i = 1:5] figures(i, "bytes_per_s") using 3:($5 / 1e6) with linespoints
unset multiplot
