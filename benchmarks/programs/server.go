// /work/N encodes and decodes N thousand records; anything else is a health check.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
)

type record struct {
	ID   int
	Name string
}

func main() {
	http.HandleFunc("/threads", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, runtime.GOMAXPROCS(0))
	})
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		thousands, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/work/"))
		records := make([]record, 1000*thousands)
		for id := range records {
			records[id] = record{id, fmt.Sprint("item-", id)}
		}
		text, _ := json.Marshal(records)
		var again []record
		json.Unmarshal(text, &again)
		fmt.Fprint(w, len(again))
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
