autocmd BufNewFile,BufRead *.koshi set filetype=koshi
