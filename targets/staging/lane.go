package staging

// chunkBytes is small beside an object, so that objects end close to their size.
const chunkBytes = 256 << 10

// lane compresses chunks into one object after another.
type lane struct {
	writer *Writer
	upload *upload // the open object, or nil
	frame  *frame  // that writes to it
}

func (w *Writer) runLane() {
	l := lane{writer: w}
	for c := range w.chunks {
		if w.ctx.Err() == nil {
			l.add(c)
		}
		*c = chunk{data: c.data[:0], runs: c.runs[:0]}
		chunkPool.Put(c)
	}
	l.endObject()
}

func (l *lane) add(c *chunk) {
	if l.upload == nil {
		key, limit := l.writer.nextObject()
		l.upload = &upload{writer: l.writer, object: Object{Key: key}, limit: limit}
		l.frame = newFrame(l.upload)
	}
	object := &l.upload.object
	object.Rows += c.rows
	object.lines = appendRuns(object.lines, c.runs)
	if _, err := l.frame.Write(c.data); err != nil {
		l.writer.fail(err)
	}
	if object.Size >= l.upload.limit || len(object.lines) >= maxLineMapBytes {
		l.endObject()
	}
}

func (l *lane) endObject() {
	if l.upload == nil {
		return
	}
	if err := l.frame.Close(); err != nil {
		l.writer.fail(err)
	}
	l.upload.finish()
	l.upload = nil
}
