package lang

import (
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/muster/muster/internal/jobspec/diag"
)

// Format lays out any HCL file in the usual way, unless it reports a fault in the syntax.
func Format(file File, report *diag.Report) []byte {
	if (&Scope{report: report}).parseBody(file.Name, file.Body) == nil {
		return nil
	}
	return hclwrite.Format(file.Body)
}
