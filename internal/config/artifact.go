package config

import "time"

// Artifact is the client's artifact block. A limit of 0 is none.
type Artifact struct {
	// How long a download over HTTP may take; 0 is no limit, as for all of these.
	HTTPTimeout time.Duration `setting:"http_read_timeout,zero"`
	// How long a clone may take.
	GitTimeout time.Duration `setting:"git_timeout,zero"`
	// How long a download from S3 may take.
	S3Timeout time.Duration `setting:"s3_timeout,zero"`
	// The largest download.
	MaxSize uint64 `setting:"http_max_size,zero"`
	// The most that an archive may unpack to.
	MaxUnpackedSize uint64 `setting:"decompression_size_limit,zero"`
	// The most files that an archive may hold.
	MaxFiles int `setting:"decompression_file_count_limit,zero"`
	// How much of what has a checksum is kept for other tasks; 0 keeps nothing. muster's own.
	CacheSize uint64 `setting:"cache_size,zero"`
	// The agent's variables that downloads may use.
	Environment []string `setting:"set_environment_variables,commas"`
}

func defaultArtifact() Artifact {
	const gigabyte = 1e9
	return Artifact{
		HTTPTimeout: 30 * time.Minute, GitTimeout: 30 * time.Minute, S3Timeout: 30 * time.Minute,
		MaxSize: 100 * gigabyte, MaxUnpackedSize: 100 * gigabyte, MaxFiles: 200_000, CacheSize: 2 * gigabyte,
	}
}
