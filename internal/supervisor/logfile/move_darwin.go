package logfile

import "os"

const bytesInPipe = 0x4004667f // FIONREAD

func move(pipe int, file *os.File, n int) (int, error) { return relay(pipe, file, n) }
