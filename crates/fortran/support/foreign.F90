! What translated host code calls to reach C, MPI and NVIDIA's libraries. foreign_calls.cpp does the work.
module wsf_foreign
  use iso_c_binding, only: c_ptr, c_f_pointer, c_char
  implicit none
  private :: c_ptr, c_f_pointer, c_char, address_for

#define TWENTY a1, a2, a3, a4, a5, b1, b2, b3, b4, b5, c1, c2, c3, c4, c5, d1, d2, d3, d4, d5
#define HEAD (signature, TWENTY) bind(c); character :: signature(*); type(*), dimension(..), optional, target :: TWENTY
  interface
    type(c_ptr) function address_for(data, callee) bind(c, name='wsf_address_for')
      import
      type(*), intent(in), target :: data(..)
      integer(8), value :: callee
    end function
    subroutine wsf_library_call HEAD; end
    integer(4) function wsf_library_status HEAD; end
    integer(4) function wsf_library_integer HEAD; end
    real(4) function wsf_library_s HEAD; end
    real(8) function wsf_library_d HEAD; end
    complex(4) function wsf_library_c HEAD; end
    complex(8) function wsf_library_z HEAD; end
  end interface

contains
  ! A callee takes only the address, so each extent is 1.
#define START(name,n) function wsf_foreign_/**/name/**/_/**/n(data, callee) result(p); \
    type(*), intent(in), target :: data(..); integer(8), value :: callee
#define SCALAR(name, ty) START(name,0); ty, pointer :: p; call c_f_pointer(address_for(data, callee), p); end
#define ARRAY(name, ty, n, colons) START(name,n); ty, pointer, contiguous :: p colons; \
    call c_f_pointer(address_for(data, callee), p, spread(1, 1, n)); end
#define RANKS(name, ty) SCALAR(name,ty); ARRAY(name,ty,1,(:)); ARRAY(name,ty,2,(:,:)); ARRAY(name,ty,3,(:,:,:)); \
    ARRAY(name,ty,4,(:,:,:,:)); ARRAY(name,ty,5,(:,:,:,:,:)); ARRAY(name,ty,6,(:,:,:,:,:,:)); \
    ARRAY(name,ty,7,(:,:,:,:,:,:,:))
  RANKS(integer1,integer(1))
  RANKS(integer2,integer(2))
  RANKS(integer4,integer(4))
  RANKS(integer8,integer(8))
  RANKS(logical1,logical(1))
  RANKS(logical4,logical(4))
  RANKS(real4,real(4))
  RANKS(real8,real(8))
  RANKS(complex4,complex(4))
  RANKS(complex8,complex(8))
end module
