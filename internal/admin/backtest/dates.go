package backtest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/text"
)

// DateOrder says whether 01/02/2026 is in January or in February.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// numbers splits a date such as 01/02/2026 into its first two numbers, its year and what follows.
func numbers(date string) (first, second int, year, rest string) {
	m := regexp.MustCompile(`^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b(.*)$`).FindStringSubmatch(date)
	if m == nil {
		return 0, 0, "", ""
	}
	first, _ = strconv.Atoi(m[1])
	second, _ = strconv.Atoi(m[2])
	return first, second, m[3], m[4]
}

// orderIn returns the one order that the table's dates allow, if they allow only one.
func orderIn(rows []row) DateOrder {
	var dayFirst, monthFirst bool
	for _, r := range rows {
		first, second, year, _ := numbers(r.cells[arrivedColumn])
		if len(year) == 2 && strings.Index(r.cells[arrivedColumn], "-") == 2 && second <= 12 {
			continue // 26-01-14 may start with its year
		}
		dayFirst, monthFirst = dayFirst || first > 12, monthFirst || second > 12
	}
	switch {
	case dayFirst == monthFirst:
		return ""
	case dayFirst:
		return DayFirst
	}
	return MonthFirst
}

var (
	days = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Monday January 2 2006", "Monday 2 January 2006",
	}
	clocks = []string{"", " 15:04", " 15:04:05", "T15:04", "T15:04:05", " 3:04 PM", " 3:04:05 PM"}
	zones  = []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC", " GMT"}
)

// parseDate refuses a day to come, whose case would run on today's code and meet its fix.
func parseDate(cell string, order DateOrder) (time.Time, error) {
	t, err := readDate(cell, order)
	if time.Until(t) > 24*time.Hour { // a day is ahead of UTC in some zones
		err = fmt.Errorf("%.40q is %s, which is yet to come: correct it, or --dates", cell, t.Format("2 January 2006"))
	}
	return t, err
}

// readDate takes a day without a time as its start, so that a fix of the same day stays hidden, and a time
// without a zone as UTC.
func readDate(cell string, order DateOrder) (time.Time, error) {
	date := text.Squeeze(strings.ReplaceAll(strings.ToUpper(cell), ",", " "))
	if first, second, year, rest := numbers(date); year != "" {
		switch {
		case order == "" && first != second:
			return time.Time{}, fmt.Errorf("the date %.40q can be read in two ways: add --dates dmy or --dates mdy, or write it as 2026-01-31", cell)
		case order == DayFirst:
			first, second = second, first
		}
		date = fmt.Sprintf("%s%s-%d-%d%s", "20"[:4-len(year)], year, first, second, rest)
	}
	// A cell that lost its format holds the days since the end of 1899. These are the years 1982 to 2091.
	if serial, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil && serial >= 30_000 && serial < 70_000 {
		return time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC).Add(time.Duration(serial * 24 * float64(time.Hour))).Round(time.Second), nil
	}
	for _, day := range days {
		for _, clock := range clocks {
			for _, zone := range zones {
				if t, err := time.Parse(day+clock+zone, date); err == nil && t.Year() > 1970 {
					return t.UTC(), nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date: write it as 2026-01-31, or 2026-01-31 14:05 in UTC", cell)
}
