package lang

import (
	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/go-cty-funcs/uuid"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions returns those of Nomad's job language. One that can do much more
// work than its arguments weigh is priced, and pays before it runs.
func (s *Scope) functions() map[string]function.Function {
	return map[string]function.Function{
		"abs":      s.priced(stdlib.AbsoluteFunc, nil),
		"ceil":     s.priced(stdlib.CeilFunc, nil),
		"floor":    s.priced(stdlib.FloorFunc, nil),
		"log":      s.priced(stdlib.LogFunc, nil),
		"max":      s.priced(stdlib.MaxFunc, nil),
		"min":      s.priced(stdlib.MinFunc, nil),
		"parseint": s.priced(stdlib.ParseIntFunc, squareOfText(0, 64)),
		"pow":      s.priced(stdlib.PowFunc, nil),
		"signum":   s.priced(stdlib.SignumFunc, nil),

		"chomp":         stdlib.ChompFunc,
		"format":        s.priced(stdlib.FormatFunc, s.formatCost),
		"formatlist":    s.priced(stdlib.FormatListFunc, s.formatListCost),
		"indent":        s.priced(stdlib.IndentFunc, indentCost),
		"join":          s.priced(stdlib.JoinFunc, joinCost),
		"lower":         stdlib.LowerFunc,
		"regex_replace": s.priced(stdlib.RegexReplaceFunc, regexReplaceCost),
		"replace":       s.priced(stdlib.ReplaceFunc, replaceCost),
		"split":         s.priced(stdlib.SplitFunc, splitCost),
		"strlen":        stdlib.StrlenFunc,
		"strrev":        stdlib.ReverseFunc,
		"substr":        s.priced(stdlib.SubstrFunc, nil),
		"title":         stdlib.TitleFunc,
		"trim":          s.priced(stdlib.TrimFunc, trimCost),
		"trimprefix":    stdlib.TrimPrefixFunc,
		"trimspace":     stdlib.TrimSpaceFunc,
		"trimsuffix":    stdlib.TrimSuffixFunc,
		"upper":         stdlib.UpperFunc,

		"chunklist":       s.priced(stdlib.ChunklistFunc, nil),
		"coalesce":        stdlib.CoalesceFunc,
		"coalescelist":    stdlib.CoalesceListFunc,
		"compact":         stdlib.CompactFunc,
		"concat":          stdlib.ConcatFunc,
		"contains":        stdlib.ContainsFunc,
		"distinct":        s.priced(stdlib.DistinctFunc, distinctCost),
		"element":         s.priced(stdlib.ElementFunc, nil),
		"flatten":         stdlib.FlattenFunc,
		"index":           stdlib.IndexFunc,
		"keys":            stdlib.KeysFunc,
		"length":          stdlib.LengthFunc,
		"lookup":          stdlib.LookupFunc,
		"merge":           stdlib.MergeFunc,
		"range":           s.priced(stdlib.RangeFunc, nil),
		"reverse":         reverse(),
		"setintersection": stdlib.SetIntersectionFunc,
		"setproduct":      s.priced(stdlib.SetProductFunc, setProductCost),
		"setunion":        stdlib.SetUnionFunc,
		"slice":           s.priced(stdlib.SliceFunc, nil),
		"sort":            stdlib.SortFunc,
		"values":          stdlib.ValuesFunc,
		"zipmap":          stdlib.ZipmapFunc,

		"base64decode": encoding.Base64DecodeFunc,
		"base64encode": encoding.Base64EncodeFunc,
		"csvdecode":    s.priced(stdlib.CSVDecodeFunc, csvCost),
		"jsondecode":   s.priced(stdlib.JSONDecodeFunc, s.jsonCost),
		"jsonencode":   stdlib.JSONEncodeFunc,
		"urlencode":    encoding.URLEncodeFunc,
		"yamldecode":   s.priced(wrap(ctyyaml.YAMLDecodeFunc, s.decodeYAML), yamlCost),
		"yamlencode":   ctyyaml.YAMLEncodeFunc,

		"abspath":    s.onDisk(filesystem.AbsPathFunc),
		"basename":   filesystem.BasenameFunc,
		"dirname":    filesystem.DirnameFunc,
		"file":       s.onDisk(s.fileFunc(fileText)),
		"filebase64": s.onDisk(s.fileFunc(fileBase64)),
		"fileexists": s.onDisk(filesystem.MakeFileExistsFunc(s.dir)),
		"fileset":    s.onDisk(filesystem.MakeFileSetFunc(s.dir)),
		"pathexpand": s.onDisk(filesystem.PathExpandFunc),

		"formatdate": stdlib.FormatDateFunc,
		"timeadd":    stdlib.TimeAddFunc,

		"bcrypt":     s.priced(crypto.BcryptFunc, s.bcryptCost),
		"md5":        crypto.Md5Func,
		"rsadecrypt": s.priced(crypto.RsaDecryptFunc, squareOfText(1, 8)),
		"sha1":       crypto.Sha1Func,
		"sha256":     crypto.Sha256Func,
		"sha512":     crypto.Sha512Func,
		"uuidv4":     uuid.V4Func,
		"uuidv5":     uuid.V5Func,

		"cidrhost":    s.priced(cidr.HostFunc, nil),
		"cidrnetmask": cidr.NetmaskFunc,
		"cidrsubnet":  s.priced(cidr.SubnetFunc, nil),
		"cidrsubnets": s.priced(cidr.SubnetsFunc, nil),

		"can":     tryfunc.CanFunc,
		"convert": s.priced(typeexpr.ConvertFunc, s.convertCost),
		"try":     tryfunc.TryFunc,
	}
}

// wrap returns a function with the parameters of f that calls impl.
func wrap(f function.Function, impl func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: f.Params(), VarParam: f.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

// priced makes f pay its cost, if it has one, before it runs. It also checks the
// numbers that f is given, which HCL may have just converted from strings.
func (s *Scope) priced(f function.Function, cost func([]cty.Value) float64) function.Function {
	return wrap(f, func(args []cty.Value) (cty.Value, error) {
		for _, arg := range args {
			if !arg.IsWhollyKnown() || arg.Type() == cty.Number && !s.pay(s.call, arg) {
				return cty.DynamicVal, nil
			}
		}
		if cost != nil && !s.spend(s.call, cost(args)) {
			return cty.DynamicVal, nil
		}
		return f.Call(args)
	})
}

// reverse takes a list, as Nomad documents, or a string, as Nomad does.
func reverse() function.Function {
	return wrap(stdlib.ReverseListFunc, func(args []cty.Value) (cty.Value, error) {
		if args[0].Type() == cty.String {
			return stdlib.ReverseFunc.Call(args)
		}
		return stdlib.ReverseListFunc.Call(args)
	})
}
