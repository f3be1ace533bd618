package mysql

// Sessions are in UTC, where every TIMESTAMP has one spelling. Rows are written in the server's zone all the
// same, so that a DATETIME with DEFAULT CURRENT_TIMESTAMP, or a trigger, gives what it gives any other client.
const (
	toUTC        = "SET time_zone = '+00:00'"
	toServerZone = "SET time_zone = DEFAULT; "
	// toFixedOffset keeps the zone's present offset, under which no hour comes twice.
	toFixedOffset = "SET time_zone = REPLACE(TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '+%H:%i'), '-+', '-'); "

	shiftHead, shiftTail = "CONVERT_TZ(", ", '+00:00', @@time_zone)"

	serverKeepsUTC = "IF(@@global.time_zone = 'SYSTEM', @@system_time_zone, @@global.time_zone) IN ('+00:00', 'UTC')"
)

// followZone readies the plan's own copy of a column for the zone that it is written in.
func (p *plan) followZone(c *column) {
	if c.dataType == "timestamp" && !p.layout.keepsUTC {
		c.shifted, p.zone = true, toServerZone+toFixedOffset
	}
}

// startWrite is start for a statement that writes the plan's rows.
func (w *writer) startWrite() string {
	statements := w.start()
	w.leftUTC = w.leftUTC || w.plan.zone != ""
	return statements + w.plan.zone
}
