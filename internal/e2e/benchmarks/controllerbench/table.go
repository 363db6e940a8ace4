package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A table has a column for each contender, and a row for each measure in the order
// first recorded. A cell is the median of its samples.
type table struct {
	title      string
	contenders []contender
	rows       []string
	samples    map[cell][]float64
}

type cell struct {
	row string
	contender
}

func newTable(title string, contenders ...contender) *table {
	return &table{title: title, contenders: chosen(contenders...), samples: map[cell][]float64{}}
}

// measure calls run for each contender in each round. They take turns at being
// first.
func (t *table) measure(rounds int, run func(c contender, record func(row string, value float64))) {
	for round := range rounds {
		for turn := range t.contenders {
			c := t.contenders[(round+turn)%len(t.contenders)]
			run(c, func(row string, value float64) {
				if !slices.Contains(t.rows, row) {
					t.rows = append(t.rows, row)
				}
				t.samples[cell{row, c}] = append(t.samples[cell{row, c}], value)
			})
		}
	}
}

func (t *table) value(row string, c contender) float64 { return median(t.samples[cell{row, c}]) }

func (t *table) print() {
	fmt.Printf("\n### %s\n\n| |", t.title)
	for _, c := range t.contenders {
		fmt.Printf(" %s |", c.Name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(t.contenders)))
	for _, row := range t.rows {
		fmt.Printf("| %s |", row)
		for _, c := range t.contenders {
			fmt.Printf(" %s |", figure(t.value(row, c)))
		}
		fmt.Println()
	}
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// figure rounds v to about three digits, or to a whole number.
func figure(v float64) string {
	switch {
	case math.IsNaN(v):
		return ""
	case v >= 100 || v == math.Trunc(v):
		return whole(int(math.Round(v)))
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

// whole separates thousands.
func whole(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", whole(n/1000), n%1000)
}

// Units, for figures in bytes and seconds.
const (
	mb = 1e6
	ms = 1e-3
	us = 1e-6
)
