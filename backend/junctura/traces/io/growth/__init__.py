"""Reading only what a dataset has gained, with the result of reading it all."""
