inlog_embed_page(inlog_cli page.css)
