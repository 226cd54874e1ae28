package route

import (
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestAListInPartsIsTheSameList(t *testing.T) {
	for _, length := range []int{1, partSize, partSize + 1, 9*partSize - 1} {
		list := page[int, string]{view: strconv.Itoa}
		for i := range length {
			list.rows = append(list.rows, i)
		}
		want, errWhole := json.Marshal(list)
		got := httptest.NewRecorder()
		if err := list.writeInParts(&Body{r: &Request{w: got}}); err != nil || errWhole != nil || got.Body.String() != string(want) {
			t.Errorf("%d rows differ in parts (errors %v, %v)", length, err, errWhole)
		}
	}
}
