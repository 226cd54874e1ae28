package config

import "time"

// Artifact is the client's artifact block. A limit of 0 is none.
type Artifact struct {
	HTTPTimeout     time.Duration `setting:"http_read_timeout,zero"`
	GitTimeout      time.Duration `setting:"git_timeout,zero"`
	S3Timeout       time.Duration `setting:"s3_timeout,zero"`
	MaxSize         uint64        `setting:"http_max_size,zero"`
	MaxUnpackedSize uint64        `setting:"decompression_size_limit,zero"`
	MaxFiles        int           `setting:"decompression_file_count_limit,zero"`
	CacheSize       uint64        `setting:"cache_size,zero"`
	Environment     []string      `setting:"set_environment_variables,commas"`
}

func defaultArtifact() Artifact {
	const gigabyte = 1e9
	return Artifact{
		HTTPTimeout: 30 * time.Minute, GitTimeout: 30 * time.Minute, S3Timeout: 30 * time.Minute,
		MaxSize: 100 * gigabyte, MaxUnpackedSize: 100 * gigabyte, MaxFiles: 200_000, CacheSize: 2 * gigabyte,
	}
}
