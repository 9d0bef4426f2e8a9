" Syntax colouring for Koshi models.
if exists('b:current_syntax')
  finish
endif

syntax keyword koshiKeyword and break continue else for if import in not or return while
syntax keyword koshiDeclaration boundary const field fn let param var
syntax keyword koshiBoolean false true

" These are not reserved, so they count only where they open a block.
syntax match koshiBlock "\v<%(birth|collide|geometry|grid|material|particle|ray|refine|run|segment|source|stencil|tally|transfer)>\ze%(\s+\h\w*%(\s+on\s+\h\w*)?)?\s*\{"
syntax match koshiCall "\v<\h\w*\ze\("
syntax match koshiNewValue "\v<\h\w*'"
syntax match koshiShift "@"
syntax match koshiNumber "\v%(<\d+%(\.\.@!\d*)?|[.[:alnum:]_]@1<!\.\d+)%([eE][+-]?\d+)?"
syntax match koshiEscape +\\["\\nt]+ contained
syntax region koshiString start=+"+ skip=+\\.+ end=+"+ oneline contains=koshiEscape
syntax match koshiComment "#.*" contains=@Spell

highlight default link koshiKeyword Statement
highlight default link koshiDeclaration StorageClass
highlight default link koshiBoolean Boolean
highlight default link koshiBlock Structure
highlight default link koshiCall Function
highlight default link koshiNewValue Special
highlight default link koshiShift Operator
highlight default link koshiNumber Number
highlight default link koshiEscape SpecialChar
highlight default link koshiString String
highlight default link koshiComment Comment

let b:current_syntax = 'koshi'
