if(NOT TL_HAS_ui)
    return()
endif()

tl_folder(web tl_client tl_http)
tl_embed_page(tl_web page)
