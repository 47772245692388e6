! What translated host code calls. runtime.cpp does the work.
module wsf_types
  use iso_c_binding
  implicit none
  type, bind(c) :: dim3
    integer(c_int) :: x, y, z
  end type
  type, bind(c) :: wsf_shape
    integer(c_long_long) :: x, y, z
  end type
end module

module wsf_support
  use wsf_types
  implicit none
  private
  public :: wsf_any, wsf_shape, wsf_shape_of, wsf_long, wsf_kernel, wsf_attach, wsf_bind_view, wsf_fetch, wsf_send
  public :: wsf_fetch_whole, wsf_send_whole, wsf_configure, wsf_pass_value, wsf_pass_address, wsf_pass_view
  public :: wsf_pass_totals, wsf_pass_loop, wsf_launch, wsf_collect, wsf_wait, wsf_pass_optional, wsf_unbind_view
  public :: wsf_copy_in, wsf_copy_out, wsf_take_back, wsf_location, wsf_mirror, wsf_pitch, wsf_pin

  ! A `*` between chevrons.
  integer(8), parameter :: wsf_any = -huge(0_8)

  interface wsf_shape_of
    module procedure shape_of_2, shape_of_4, shape_of_8, shape_of_dim3
  end interface

  ! All are called pure and their data intent(in), since a pure procedure may copy device data and launch kernels.
#define DATA type(*), intent(in), target
#define KEY integer(c_long_long), value
  interface
    pure integer(c_long_long) function wsf_long(number) bind(c)
      import
      type(*), intent(in) :: number(..)
    end function
    type(c_ptr) function wsf_kernel(kernel) bind(c)
      import
      KEY :: kernel
    end function
    pure type(c_ptr) function wsf_location(data) bind(c)
      import
      DATA :: data(..)
    end function
    type(c_ptr) function wsf_mirror(data) bind(c)
      import
      DATA :: data(..)
    end function
    pure subroutine wsf_attach(data, flags, symbol) bind(c)
      import
      DATA :: data(..)
      integer(c_int), value :: flags
      KEY :: symbol
    end subroutine
    subroutine wsf_bind_view(data, lower, symbol) bind(c)
      import
      DATA :: data(..)
      integer(c_long_long), intent(in) :: lower(*)
      KEY :: symbol
    end subroutine
    subroutine wsf_unbind_view(symbol) bind(c)
      import
      KEY :: symbol
    end subroutine
    pure subroutine wsf_configure(grid, threads, bytes, stream) bind(c)
      import
      type(wsf_shape), intent(in) :: grid, threads
      integer(c_long_long), value :: bytes, stream
    end subroutine
    pure subroutine wsf_pass_view(data, lower) bind(c)
      import
      DATA, optional :: data(..)
      integer(c_long_long), intent(in), optional :: lower(*)
    end subroutine
    pure subroutine wsf_pass_optional(data, bytes) bind(c)
      import
      DATA, optional :: data(..)
      integer(c_int), value :: bytes
    end subroutine
    pure subroutine wsf_pass_loop(first, last, step) bind(c)
      import
      integer(c_long_long), value :: first, last, step
    end subroutine
    pure subroutine wsf_launch(kernel, cooperative) bind(c)
      import
      KEY :: kernel
      integer(c_int), value :: cooperative
    end subroutine
    pure subroutine wsf_collect(total, operation, real_parts) bind(c)
      import
      type(*), intent(inout), target :: total(..)
      integer(c_int), value :: operation, real_parts
    end subroutine
    pure subroutine wsf_pin(objects) bind(c)
      import
      integer(c_long_long), value :: objects
    end subroutine
    pure subroutine wsf_take_back() bind(c)
    end subroutine
    ! With `procedure(interface)`, gfortran 12 builds a descriptor only for the first call.
#define ON_DATA(name) pure subroutine name(data) bind(c); DATA :: data(..); end subroutine
#define ON_ANY_DATA(name) pure subroutine name(data) bind(c); DATA, optional :: data(..); end subroutine
    ON_ANY_DATA(wsf_wait)
    ON_ANY_DATA(wsf_pass_address)
    ON_DATA(wsf_fetch)
    ON_DATA(wsf_send)
    ON_DATA(wsf_fetch_whole)
    ON_DATA(wsf_send_whole)
    ON_DATA(wsf_copy_in)
    ON_DATA(wsf_copy_out)
    ON_DATA(wsf_pass_value)
    ON_DATA(wsf_pass_totals)
  end interface

contains
  ! In elements, for rows that start at multiples of 512 bytes.
  pure integer(8) function wsf_pitch(width, element_bytes) result(pitch)
    integer(8), intent(in) :: width, element_bytes
    pitch = width
    do while (mod(pitch * element_bytes, 512_8) /= 0)
      pitch = pitch + 1
    end do
  end function

  pure type(wsf_shape) function shape_of_2(count)
    integer(2), intent(in) :: count
    shape_of_2 = wsf_shape(count, 1, 1)
  end function

  pure type(wsf_shape) function shape_of_4(count)
    integer(4), intent(in) :: count
    shape_of_4 = wsf_shape(count, 1, 1)
  end function

  pure type(wsf_shape) function shape_of_8(count)
    integer(8), intent(in) :: count
    shape_of_8 = wsf_shape(count, 1, 1)
  end function

  pure type(wsf_shape) function shape_of_dim3(sizes)
    type(dim3), intent(in) :: sizes
    shape_of_dim3 = wsf_shape(sizes%x, sizes%y, sizes%z)
  end function
end module
